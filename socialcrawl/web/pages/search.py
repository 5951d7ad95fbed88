"""The reading room's search, and a collection's own page."""

import re
from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from socialcrawl.config import registry
from socialcrawl.export.selection import Selection
from socialcrawl.plugin.platform import Platform
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.web import access
from socialcrawl.web.middleware import explained
from socialcrawl.web.missing import missing_from
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import show
from socialcrawl.web.pages.selection import SelectionForm
from socialcrawl.web.searching import LAST_PAGE, PAGE, Found, find
from socialcrawl.web.served import ServedCollection

# Each with its heading, and the field that narrows a search to one of its values.
_FACETS = {
    "platform": (_("Platform"), "platform"),
    "language": (_("Language, as labelled"), "lang"),
    "account": (_("Account"), "account"),
    "hashtag": (_("Hashtag"), "hashtag"),
    "host": (_("Linked host"), "host"),
}
_UNITS = {
    "hour": _("Posts by hour"),
    "day": _("Posts by day"),
    "week": _("Posts by week"),
    "month": _("Posts by month"),
    "year": _("Posts by year"),
}


def _platforms() -> list[str]:
    plugins = (plugin.load() for plugin in registry.of_kinds("extractor") if not plugin.problem)
    return sorted({cls.name for cls in plugins if issubclass(cls, Platform)})


class SearchForm(SelectionForm):
    collection = forms.MultipleChoiceField(
        label=_("Only these collections"), required=False, widget=forms.CheckboxSelectMultiple
    )
    page = forms.IntegerField(min_value=1, max_value=LAST_PAGE, required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, collections: list[ServedCollection]) -> None:
        super().__init__(data, _platforms())
        choice: Any = self.fields["collection"]
        choice.choices = [(served.name, served.title) for served in collections]

    @property
    def filters(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in ("q", "page", "collection", "media", "edited")]


def _url(query: Any, **changes: object) -> str:
    query = query.copy()
    for name in [name for name, value in query.items() if not value or name == "page" or name in changes]:
        del query[name]
    query.update({name: value for name, value in changes.items() if value})
    return f"{reverse('search')}?{query.urlencode()}"


def _shown(request: HttpRequest, found: Found, selection: Selection, query: Any) -> dict[str, Any]:
    facets = [
        (heading, [(each, _url(query, **{field: each.value})) for each in found.facets[name]])
        for name, (heading, field) in _FACETS.items()
    ]
    rest = _url(query, since="", to="")
    for bar in found.chart.bars if found.chart and found.chart.unit != "hour" else ():
        bar.url = (
            f"{rest}&since={max(bar.first_day, query.get('since', ''))}&to={min(bar.last_day, query.get('to') or '9')}"
        )
    roles, missing = access.roles(request), []
    for served in found.counts:
        lines = (
            missing_from(served, selection.since, selection.until)
            if served.is_harvested
            else [str(_("It has not been harvested yet."))]
        )
        if deleted := found.deleted.get(served) if roles[served] >= Role.CURATOR else 0:
            lines.append(_("Deleted posts that would match: %s.") % f"{deleted:,}")
        missing.append((served, lines))
    failed = [(served, explained(request, error, served)) for served, error in found.failed.items()]
    return {
        "found": found,
        "facets": facets,
        "missing": missing,
        "failed": failed,
        "chart_title": _UNITS[found.chart.unit] if found.chart else "",
    }


def _may_export(request: HttpRequest, served: ServedCollection) -> bool:
    with suppress(SocialcrawlError):
        return access.roles(request)[served] >= Role.CURATOR or served.about.readers_export
    return False


def search(request: HttpRequest) -> HttpResponse:
    readable = list(access.roles(request))
    form = SearchForm(request.GET, readable)
    values: dict[str, Any] = {"form": form, "readable": readable}
    if readable and form.is_valid():
        chosen, page = form.cleaned_data["collection"], form.cleaned_data["page"] or 1
        selection = form.selection()
        try:
            found = find([served for served in readable if served.name in chosen or not chosen], selection, page)
        except InputError as error:
            form.add_error(None, re.sub(r"^--\w+ ", "", str(error)))
        else:
            query = _url(request.GET, collection="").partition("?")[2]
            values |= _shown(request, found, selection, request.GET) | {
                "first": (page - 1) * PAGE + 1,
                "last": min(page * PAGE, found.count),
                "earlier": _url(request.GET, page=page - 1) if page > 1 else "",
                "later": _url(request.GET, page=page + 1) if page * PAGE < found.count and page < LAST_PAGE else "",
                "is_at_the_limit": page == LAST_PAGE and page * PAGE < found.count,
                "by_collection": [
                    (served, n, _url(request.GET, collection=served.name)) for served, n in found.counts.items() if n
                ],
                "exports": [
                    (served, f"{served.url('export-result')}?{query}")
                    for served, n in found.counts.items()
                    if n and _may_export(request, served)
                ],
            }
    narrowing = (field for field in form if field.name not in ("q", "page") and field.value())
    values["narrowed"] = [(field, _url(request.GET, **{field.name: ""})) for field in narrowing]
    return show(request, "search.html", **values)


@access.needs(Role.READER)
def collection(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    query = request.GET.copy()
    query.clear()
    query["collection"] = served.name
    found = find([served], Selection(), None)
    return show(request, "collection.html", about=served.about, **_shown(request, found, Selection(), query))
