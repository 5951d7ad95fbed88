"""Filters for the templates."""

import time
from itertools import zip_longest
from typing import Any

from django import template
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from socialcrawl.plugin.model import Poll
from socialcrawl.util import times
from socialcrawl.util.languages import language_code
from socialcrawl.web.digest import Change
from socialcrawl.web.pages.jobs import KINDS

register = template.Library()


@register.filter
def moment(value: float | str | None) -> str:
    """Of seconds since 1970, or of a time in ISO 8601."""
    text = value if isinstance(value, str) else times.iso(value) if value else ""
    return text and f"{text[:10]} {text[11:16]} UTC"


@register.filter
def rough(seconds: float) -> str:
    return times.rough(seconds)


@register.filter
def number(value: int | None) -> str:
    return "" if value is None else f"{value:,}"


@register.filter
def setting(value: object) -> str:
    return "–" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)


@register.filter
def has_passed(moment: float) -> bool:
    return moment <= time.time()


@register.filter
def language(label: str) -> str:
    return code if len(code := language_code(label.partition(",")[0]) or "") == 2 else ""


@register.filter
def options(poll: Poll) -> list[tuple[str, int | None]]:
    return list(zip_longest(poll.options, poll.votes[: len(poll.options)]))


@register.filter
def pairs(values: dict[str, str]) -> list[tuple[str, str]]:
    """A template would take a column called `items` for the method."""
    return list(values.items())


@register.filter
def ties(counts: dict[str, int]) -> str:
    def counted(kind: str, n: int) -> str:
        words = {
            "reply": ngettext("%s reply", "%s replies", n),
            "mention": ngettext("%s mention", "%s mentions", n),
            "quote": ngettext("%s quote", "%s quotes", n),
            "repost": ngettext("%s repost", "%s reposts", n),
        }
        return words[kind] % f"{n:,}"

    return ", ".join(counted(kind, n) for kind, n in counts.items())


@register.filter
def seed_changes(details: dict[str, Any]) -> list[tuple[str, int, list[str]]]:
    names = {
        "added": _("Seeds added"),
        "changed": _("Seeds changed"),
        "removed": _("Seeds removed"),
        "read": _("Seeds new or changed in a file"),
    }
    values = {each["seed"]: _seed_values(each) for each in details.get("seeds", ())}
    return [
        (names[what], count, [values.get(seed, seed) for seed in details.get(what, ())])
        for what, count in details["counts"].items()
        if count
    ]


def _seed_values(change: dict[str, Any]) -> str:
    lines = (line for line in (change["old"], change["new"]) if line)
    cells = (
        [line["text"], *(f"{name}: {value}" for name, value in line.get("metadata", {}).items())] for line in lines
    )
    return f"{change['seed']} ({' → '.join(map(', '.join, cells))})"


@register.filter
def described(change: Change) -> str:
    if change.kind == "job":
        return _("Started: %s") % KINDS[change.details["job"]][0]
    return {
        "create": _("Made the collection"),
        "pause": _("Paused the harvest"),
        "resume": _("Resumed the harvest"),
        "stop": _("Stopped the harvest"),
        "dismiss": _("Dismissed a job that had failed"),
        "acknowledge": _("Acknowledged gaps"),
        "reopen": _("Reopened gaps"),
        "export": _("Exported"),
    }[change.kind]
