"""Users, and their roles in the collections."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _

from socialcrawl.web import access
from socialcrawl.web.models import Grant, Role
from socialcrawl.web.pages.frame import Form, flag_field, posted, show
from socialcrawl.web.pages.login import password_link
from socialcrawl.web.served import ServedCollection, served_set

_CHANGES = 30  # that are shown


def _role_field(label: Any, role: int) -> forms.TypedChoiceField:
    choices = [(0, _("No role")), *Role.choices]
    return forms.TypedChoiceField(label=label, choices=choices, coerce=int, initial=role, required=False)


class NewUserForm(Form):
    username = forms.CharField(label=_("User name"), max_length=150, validators=[UnicodeUsernameValidator()])
    email = forms.EmailField(label=_("E-mail address"), required=False)

    def clean_username(self) -> str:
        name = User.normalize_username(self.cleaned_data["username"])
        if User.objects.filter(username__iexact=name).exists():
            raise ValidationError(_("That name is taken."))
        return str(name)


def _standing_fields() -> dict[str, forms.Field]:
    powers = _("Has every role, manages users, and gives orders for the set.")
    return {
        "is_active": flag_field(_("May log in")),
        "is_superuser": flag_field(_("Administrator of the whole set"), powers),
    }


@access.for_set_administrators
def listing(request: HttpRequest) -> HttpResponse:
    form, made, link = NewUserForm(*posted(request)), None, ""
    if form.is_valid():
        made = User.objects.create_user(**form.cleaned_data)
        access.user_log().append("user", {"user": made.username})
        form, link = NewUserForm(), password_link(made)
    collections = served_set().collections
    users = [
        (user, [(served.title, role.label) for served, role in access.roles_of(user, collections).items()])
        for user in User.objects.order_by("username")
    ]
    changes = list(access.user_log())[: -_CHANGES - 1 : -1]
    return show(request, "users.html", form=form, users=users, made=made, link=link, changes=changes)


@access.for_set_administrators
def edit(request: HttpRequest, id: int) -> HttpResponse:
    user, collections = get_object_or_404(User, pk=id), served_set().collections
    is_link = "link" in request.POST
    before = {"is_active": user.is_active, "is_superuser": user.is_superuser}
    form = Form(None if is_link else posted(request)[0], initial=before)
    granted = {(each.collection, each.identity): each.role for each in Grant.objects.filter(user=user)}
    fields = {f"role-{served.route}": served for served in collections.values()}
    roles = {name: _role_field(each.title, granted.get((each.name, each.identity), 0)) for name, each in fields.items()}
    form.add_kept_fields(_standing_fields() | roles)
    if form.is_valid() and user == request.user and not all(form.cleaned_data[name] for name in before):
        form.add_error(None, _("You cannot lock yourself out. Another administrator can."))
    if not form.is_valid():
        return show(request, "user.html", form=form, person=user, link=password_link(user) if is_link else "")
    changes = form.changed_values
    if (now := {name: changes.get(name, before[name]) for name in before}) != before:
        access.user_log().append("standing", {"user": user.username, **now})
        User.objects.filter(pk=id).update(**now)
    for name in fields.keys() & changes.keys():
        access.grant(user, fields[name], changes[name] or 0)
    messages.success(request, _("Saved."))
    return redirect("users")


@access.needs(Role.ADMINISTRATOR)
def people(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    form, grants = Form(*posted(request)), Grant.objects.filter(collection=served.name, identity=served.identity)
    granted = dict(grants.values_list("user", "role"))
    users = {
        f"user-{user.pk}": user for user in User.objects.filter(is_active=True, is_superuser=False).order_by("username")
    }
    form.add_kept_fields({name: _role_field(user.username, granted.get(user.pk, 0)) for name, user in users.items()})
    if not form.is_valid():
        return show(request, "people.html", form=form)
    for name, role in form.changed_values.items():
        access.grant(users[name], served, role or 0)
    messages.success(request, _("Saved."))
    return redirect("overview" if granted.get(request.user.pk) else served.url("people"))
