"""Making a collection, its description and settings, and the history of changes."""

import os
from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from socialcrawl.config import registry
from socialcrawl.maintenance.curating import change_settings, create_collection
from socialcrawl.util import times
from socialcrawl.util.errors import InputError
from socialcrawl.web import access
from socialcrawl.web.changes import recorded_changes
from socialcrawl.web.digest import Change, Rows, stamps
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import (
    Form,
    errors_in,
    flag_field,
    lines_field,
    note_field,
    page_of,
    posted,
    show,
    text_field,
)
from socialcrawl.web.served import ServedCollection, served_set

_LEAST_INTERVAL = 300  # seconds
_ONE_A_LINE = ("about.subjects", "scope.include", "scope.exclude")


def _contact_field() -> forms.CharField:
    return text_field(_("Contact page"), _("The URL where site owners can read about the crawl."), required=True)


def _sections() -> list[tuple[Any, dict[str, forms.Field]]]:
    """No other setting can be changed here. None of these names a file or a server, or touches the address guard."""
    no_limit = _("Empty for no limit.")
    return [
        (_("Description"), {
            "about.title": text_field(_("Title")),
            "about.description": lines_field(_("Description"), most=10_000),
            "about.curator": text_field(_("Curator")),
            "about.subjects": lines_field(_("Subjects"), _("One a line."), 2),
            "about.rights": lines_field(_("Rights"), rows=2, most=10_000),
            "about.listed": flag_field(_("List it for other catalogues"), _("Anyone can then get this description by OAI-PMH.")),
            "about.readers_export": flag_field(_("Readers may export what they find")),
        }),
        (_("Scope"), {
            "contact": _contact_field(),
            "scope.lang": text_field(_("Languages"), _("Such as da, fo. Empty for all.")),
            "scope.country": text_field(_("Countries"), _("Such as DK, FO. Empty for all.")),
            "scope.radius": text_field(_("Circle"), _("Latitude, longitude and kilometres, such as 55.68,12.57,25.")),
            "scope.box": text_field(_("Box"), _("West, south, east and north, in degrees.")),
            "limits.since": text_field(_("Only posts from"), _("Such as 2026-01-31. Empty for all.")),
            "discover.hops": text_field(_("Steps to other accounts"), _("0 keeps to the seeds. Empty means 1.")),
            "web.hops": text_field(_("Links to follow on a site"), _("Empty means 0: only the page itself.")),
            "scope.include": lines_field(_("Also crawl"), _("Hosts, URLs or SURT prefixes, one a line.")),
            "scope.exclude": lines_field(_("Never crawl"), _("Hosts, URLs or SURT prefixes of pages and files, one a line.")),
        }),
        (_("Budget and limits"), {
            "budget.usd": text_field(_("Budget for one harvest, in US dollars"), _("Empty means 25.")),
            "budget.total_usd": text_field(_("Budget for all harvests, in US dollars"), _("A schedule needs it if any seed costs money.")),
            "limits.posts": text_field(_("Posts in one harvest"), no_limit),
            "limits.posts_per_seed": text_field(_("Posts of one seed, in one harvest"), no_limit),
            "limits.accounts": text_field(_("Discovered accounts in one harvest"), no_limit),
            "limits.urls_per_host": text_field(_("URLs of one host, in one harvest"), no_limit),
        }),
        (_("Schedule"), {
            "schedule.every": text_field(_("Harvest every"), _("Such as 6h or 1d, and at most 6d for a search on X. It begins after the first harvest, which you start. Empty for never.")),
        }),
    ]  # fmt: skip


def _as_text(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return ("\n" if key in _ONE_A_LINE else ", ").join(value)
    return f"{value:.15g}" if isinstance(value, float) else value


class SettingsForm(Form):
    def __init__(self, data: Any, values: Mapping[str, Any]) -> None:
        super().__init__(data, initial={key: _as_text(key, value) for key, value in values.items()})
        self._sections = _sections()
        for _heading, fields in self._sections:
            self.add_kept_fields(fields)
        self.fields["note"] = note_field()

    @property
    def sections(self) -> list[tuple[Any, list[forms.BoundField]]]:
        return [(heading, [self[key] for key in fields]) for heading, fields in self._sections]

    def _check_times(self) -> None:
        try:
            if since := self.changes.get("limits.since"):
                times.seconds(since)
        except ValueError:
            self.add_error("limits.since", _("Write the year first, as in 2026-01-31."))
        try:
            if (every := self.changes.get("schedule.every")) and times.duration(every) < _LEAST_INTERVAL:
                self.add_error("schedule.every", _("Give 5m or more. Leave it empty for never."))
        except ValueError as error:
            self.add_error("schedule.every", str(error))

    def clean(self) -> dict[str, Any]:
        self.changes: dict[str, Any] = {}
        for key in (key for key in self.changed_data if key != "note" and key in self.cleaned_data):
            value = self.cleaned_data[key]
            if isinstance(value, str):
                value = value.replace("\r\n", "\n")
            if key in (*_ONE_A_LINE, "scope.lang", "scope.country"):
                items = value.split("\n") if key in _ONE_A_LINE else value.replace(",", " ").replace(";", " ").split()
                value = [item.strip() for item in items if item.strip()]
            try:
                self.changes[key] = registry.schema().check(key, value) if value else None
            except ValueError as error:
                is_number = key.startswith(("budget.", "limits.", "discover.", "web."))
                self.add_error(
                    key,
                    _(
                        "Write a number such as 5000, or 12.50 for money: no comma, and nothing between thousands. A limit on posts or URLs is 1 or more."
                    )
                    if is_number
                    else str(error),
                )
        self._check_times()
        return self.cleaned_data


@access.needs(Role.CURATOR)
def change(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    form = SettingsForm(posted(request)[0], served.collection.settings())
    if form.is_valid():
        with errors_in(form):
            messages.success(
                request, " ".join(change_settings(served.collection, form.changes, form.cleaned_data["note"]))
            )
            return redirect(served.url("settings"))
    names = (name for platform in served.plugins.platforms.values() for name in platform.credentials)
    secrets = {name: bool(os.environ.get(name)) for name in names}
    return show(request, "settings.html", form=form, secrets=secrets)


class NewForm(Form):
    name = forms.RegexField(
        r"\A[A-Za-z0-9][A-Za-z0-9_-]*\Z",
        max_length=50,
        strip=True,
        label=_("Short name"),
        help_text=_("For its folder and its WARCs. It cannot be changed."),
        error_messages={"invalid": _("Use only a to z, digits, - and _, and begin with a letter or digit.")},
    )
    title = text_field(_("Title"), required=True)
    description = lines_field(_("Description"), most=10_000)
    contact = _contact_field()


def create(request: HttpRequest) -> HttpResponse:
    if not access.may_create(request):
        raise PermissionDenied
    form = NewForm(*posted(request))
    if form.is_valid():
        with errors_in(form):
            name, given = form.cleaned_data["name"], form.cleaned_data
            if name.lower() in map(str.lower, served_set().collections):
                raise InputError(str(_("That short name is taken.")))
            about = {f"about.{key}": given[key].replace("\r\n", "\n") or None for key in ("title", "description")}
            create_collection(served_set().root / name, about | {"contact": given["contact"]})
            served = served_set().collections[name]
            if not access.user_of(request).is_superuser:
                access.grant(access.user_of(request), served, Role.ADMINISTRATOR)
            return redirect(served.url("add-seeds"))
    return show(request, "new.html", form=form)


@access.needs(Role.CURATOR)
def history(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    collection = served.collection

    def all_changes() -> list[Change]:
        rows = Rows(collection, "changes", Change, [])
        found = [*recorded_changes(collection), *rows[0 : len(rows)]]
        return sorted(found, key=lambda change: change.time)[::-1]

    served.check_is_settled()
    changes = served.kept(
        "changes", (stamps(collection.events_file), served.digest and served.digest.time), all_changes
    )
    if only := request.GET.get("only"):
        changes = [change for change in changes if change.kind == only]
    return show(request, "history.html", page=page_of(request, changes), only=only)
