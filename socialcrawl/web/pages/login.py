"""Logging in, the first administrator, and passwords."""

import secrets
import threading
import time
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import LoginView, PasswordResetConfirmView
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse, reverse_lazy
from django.utils.crypto import constant_time_compare
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext_lazy as _

from socialcrawl.util.errors import InputError
from socialcrawl.web.access import user_log, user_of
from socialcrawl.web.pages.frame import Form, posted, show
from socialcrawl.web.served import served_set

_TRIES, _WINDOW = 10, 900  # for one name, in so many seconds
_first_token = secrets.token_urlsafe(24)
_making_first = threading.Lock()
_tries: dict[str, list[float]] = {}
_counting = threading.Lock()


def _has_administrator() -> bool:
    return User.objects.filter(is_superuser=True).exists()


def first_link() -> str:
    return "" if _has_administrator() else served_set().config.url + reverse("welcome", args=[_first_token])


def password_link(user: User) -> str:
    """It works once, for three days."""
    user_log().append("password link", {"user": user.username})
    arguments = urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)
    return served_set().config.url + reverse("set-password", args=arguments)


def link_for_name(name: str) -> str:
    if not (user := User.objects.filter(username=name, is_active=True).first()):
        raise InputError(f"no user who may log in is called {name}")
    return password_link(user)


@login_not_required
def welcome(request: HttpRequest, token: str) -> HttpResponse:
    with _making_first:
        if _has_administrator() or not constant_time_compare(token, _first_token):
            raise Http404
        form: Any = UserCreationForm(posted(request)[0], label_suffix="")
        if form.is_valid():
            form.instance.is_superuser = True
            auth.login(request, user := form.save())
            user_log().append("user", {"user": user.username, "operator": user.username, "administrator": True})
            return redirect("overview")
    return show(request, "password.html", form=form, title=_("Make the first administrator"))


def _may_try(name: str) -> bool:
    with _counting:
        now = time.monotonic()
        for each in [each for each, times in _tries.items() if times[-1] < now - _WINDOW]:
            del _tries[each]
        if len(recent := [at for at in _tries.get(name, ()) if at > now - _WINDOW]) < _TRIES:
            _tries[name] = [*recent, now]
        return len(recent) < _TRIES


class LoginForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if not _may_try(name := self.cleaned_data.get("username", "")):
            raise ValidationError(_("There have been too many tries with this name. Wait a quarter of an hour."))
        cleaned = super().clean()
        if self.get_user():
            with _counting:
                _tries.pop(name, None)
        return cleaned


class Login(LoginView):
    form_class = LoginForm
    template_name = "login.html"

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"label_suffix": ""}


class SetPassword(PasswordResetConfirmView):
    template_name = "password.html"
    post_reset_login = True
    success_url = reverse_lazy("overview")

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"label_suffix": ""}

    def form_valid(self, form: Any) -> HttpResponse:
        user_log().append("password", {"user": form.user.username, "operator": form.user.username})
        return super().form_valid(form)


class MailForm(Form):
    email = forms.EmailField(
        label=_("E-mail address"),
        required=False,
        help_text=_("Curators are mailed what is new and wrong. Leave it empty for no mail."),
    )


def account(request: HttpRequest) -> HttpResponse:
    user, sent = user_of(request), posted(request)[0]
    is_mail = sent is not None and "email" in sent
    mail = MailForm(sent if is_mail else None, initial={"email": user.email})
    password = PasswordChangeForm(user, None if is_mail else sent, label_suffix="")
    password.fields["old_password"].widget.attrs.pop("autofocus")
    if mail.is_valid():
        user.email = mail.cleaned_data["email"]
        user.save(update_fields=["email"])
    elif password.is_valid():
        auth.update_session_auth_hash(request, password.save())
    else:
        return show(request, "own_account.html", mail=mail, password=password)
    user_log().append("email" if is_mail else "password", {"user": user.username})
    messages.success(request, _("Saved."))
    return redirect("own-account")
