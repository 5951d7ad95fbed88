"""The form that selects posts, for a search or an export."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from socialcrawl.export.selection import Selection
from socialcrawl.search.query import parse
from socialcrawl.util import times
from socialcrawl.util.errors import InputError
from socialcrawl.web.pages.frame import Form, date_field, flag_field, text_field

MOST_CHARACTERS = 1000
MOST_PREFIXES = 10
_YEARS = range(1970, 2200)
# Each is an option of `search` and `export` too. With its field of `Selection`.
_FILTERS = {
    "platform": "platforms",
    "account": "accounts",
    "hashtag": "hashtags",
    "host": "hosts",
    "lang": "languages",
    "seed": "seeds",
}
_FLAGS = ("media", "edited")


class SelectionForm(Form):
    q = text_field(_("Words"), _('Also "a phrase", a prefix*, OR, NOT and brackets.'), most=MOST_CHARACTERS)
    since = date_field(_("From"))
    to = date_field(_("Up to and including"))
    platform = forms.ChoiceField(label=_("Platform"), required=False)
    account = text_field(_("By account"))
    hashtag = text_field(_("Hashtag"))
    host = text_field(_("Links to host"))
    lang = text_field(_("Language"), most=50)
    seed = text_field(_("Found by seed"), most=MOST_CHARACTERS)
    media = flag_field(_("With photo or video"))  # type: ignore[assignment]
    edited = flag_field(_("Edited"))

    def __init__(self, data: Any, platforms: list[str], **options: Any) -> None:
        super().__init__(data, **options)
        choice: Any = self.fields["platform"]
        choice.choices = [("", _("Any")), *((name, name) for name in platforms)]

    def clean_q(self) -> str:
        text: str = self.cleaned_data["q"]
        if text.count("*") > MOST_PREFIXES:
            raise ValidationError(_("A query may have %s prefixes.") % MOST_PREFIXES)
        try:
            parse(text)
        except InputError as error:
            raise ValidationError(
                str(error).replace("are options: see --help,", "have fields of their own: use those,")
            ) from None
        return text

    def clean(self) -> dict[str, Any]:
        since, to = self.cleaned_data.get("since"), self.cleaned_data.get("to")
        for name in (name for name, day in (("since", since), ("to", to)) if day and day.year not in _YEARS):
            self.add_error(name, _("Give a year from 1970 to 2199."))
        if since and to and to < since:
            self.add_error("to", _("This lies before the start."))
        return self.cleaned_data

    @property
    def _dates(self) -> dict[str, str]:
        since, to = self.cleaned_data["since"], self.cleaned_data["to"]
        return {name: str(day) for name, day in (("since", since), ("until", to and to + timedelta(1))) if day}

    def selection(self) -> Selection:
        given = self.cleaned_data
        values: dict[str, Any] = {field: [given[name]] for name, field in _FILTERS.items() if given[name]}
        values |= {name: times.seconds(day) for name, day in self._dates.items()} | {
            name: given[name] for name in _FLAGS
        }
        return Selection(query=given["q"], **values)

    def arguments(self) -> Iterator[str]:
        """The same, for the command line."""
        given = self.cleaned_data
        options = {"query": given["q"], **{name: given[name] for name in _FILTERS}, **self._dates}
        yield from (f"--{name}={value}" for name, value in options.items() if value)
        yield from (f"--{name}" for name in _FLAGS if given[name])
