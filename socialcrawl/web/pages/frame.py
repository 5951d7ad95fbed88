"""What every page has: the navigation, and a way to show a form and a long table."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from socialcrawl import __version__
from socialcrawl.util.errors import InputError
from socialcrawl.web import access
from socialcrawl.web.models import Role

PAGE = 50  # rows
# Each with the least role, and the other pages that belong to it.
_TABS = (
    ("collection", _("About"), Role.READER, ("post", "account")),
    ("talks", _("Who talks"), Role.READER, ()),
    ("harvest", _("Harvest"), Role.CURATOR, ()),
    ("seeds", _("Seeds"), Role.CURATOR, ("add-seeds", "edit-seed")),
    ("quality", _("Quality"), Role.CURATOR, ()),
    ("gaps", _("Gaps"), Role.CURATOR, ()),
    ("settings", _("Settings"), Role.CURATOR, ()),
    ("import", _("Import"), Role.CURATOR, ()),
    ("export", _("Export"), Role.CURATOR, ()),
    ("merge", _("Merge"), Role.CURATOR, ()),
    ("orders", _("Takedown"), Role.CURATOR, ()),
    ("jobs", _("Jobs"), Role.READER, ("job",)),
    ("history", _("History"), Role.CURATOR, ()),
    ("people", _("People"), Role.ADMINISTRATOR, ()),
)


def context(request: HttpRequest) -> dict[str, Any]:
    page = request.resolver_match.url_name if request.resolver_match else ""
    found: dict[str, Any] = {"page_name": page, "version": __version__}
    if served := request.META.get("socialcrawl.collection"):
        role = access.roles(request)[served]
        tabs = [
            (served.url(name), label, page in (name, *below)) for name, label, least, below in _TABS if role >= least
        ]
        found |= {"served": served, "tabs": tabs, "is_curator": role >= Role.CURATOR}
    return found


class Form(forms.Form):
    """Its labels have no colon."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.label_suffix = ""

    def add_kept_fields(self, fields: Mapping[str, forms.Field]) -> None:
        """The page carries their first values, so that another's change since it was loaded is not saved over."""
        for field in fields.values():
            field.show_hidden_initial = True
        self.fields |= fields

    def full_clean(self) -> None:
        super().full_clean()
        for name in self.changed_data if self.is_bound else ():
            field = self[name]
            if field.field.show_hidden_initial and not isinstance(field.field, forms.BooleanField):
                self._refuse_to_save_over_another(field)

    def _refuse_to_save_over_another(self, field: forms.BoundField) -> None:
        """The page then carries the other's value as its first, so that it can be sent again."""
        now = "" if field.initial is None else str(field.initial)
        known = self.data.get(field.html_initial_name, now), field.data or ""
        if all(now.split() != str(each).split() for each in known):
            text = _("Someone has changed this meanwhile, to “%s”. Take that into account, and save again.")
            shown = {str(value): label for value, label in getattr(field.field, "choices", ())}.get(now, now)
            self.add_error(field.name, text % shown)
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data[field.html_initial_name] = now

    @property
    def changed_values(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}


def lines_field(
    label: Any, help_text: Any = "", rows: int = 3, required: bool = False, most: int = 100_000
) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=required, max_length=most, widget=widget)


def text_field(label: Any, help_text: Any = "", required: bool = False, most: int = 300) -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=required, max_length=most)


def date_field(label: Any, help_text: Any = "") -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")
    return forms.DateField(label=label, help_text=help_text, required=False, widget=widget, input_formats=["%Y-%m-%d"])


def flag_field(label: Any, help_text: Any = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


def note_field() -> forms.CharField:
    return text_field(_("Note"), _("Kept in the history with your name."))


def posted(request: HttpRequest) -> tuple[Any, Any]:
    """The arguments that bind a form, if one was sent."""
    return (request.POST, request.FILES) if request.method == "POST" else (None, None)


@contextmanager
def errors_in(form: forms.BaseForm) -> Iterator[None]:
    """What the product refuses is shown in the form, which keeps what was typed."""
    try:
        yield
    except InputError as error:
        form.add_error(None, re.sub(r"(?<!\S)--(\w+)", partial(_field_for, form), str(error)).split("\n"))


def _field_for(form: forms.BaseForm, option: re.Match[str]) -> str:
    """A message names the command line's option, where the user has filled in a field."""
    names = (option[1], f"{option[1]}s", f"scope.{option[1]}")
    return next((f"“{form.fields[name].label}”" for name in names if name in form.fields), option[0])


def show(request: HttpRequest, template: str, **values: Any) -> HttpResponse:
    has_errors = any(isinstance(value, forms.BaseForm) and value.errors for value in values.values())
    return render(request, template, values | {"has_errors": has_errors}, status=400 if has_errors else 200)


def page_of(request: HttpRequest, rows: Any) -> "Page[Any]":
    return Paginator(rows, PAGE).get_page(request.GET.get("page"))
