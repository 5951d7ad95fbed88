"""Takes erased posts and accounts out of a page or a stream's message."""

import re
from typing import Any

from socialcrawl.plugin import Erased, pruned

from .replies import Json

_STATUS = re.compile(r"https?://(?:\w+\.)?(?:x|twitter)\.com/.+?/status(?:es)?/(\d+)")
_ENDS = ("newest_id", "oldest_id")
_ATTACHED = {"media": "media_key", "polls": "id", "places": "id"}


def links_to_erased(url: object, erased: Erased) -> bool:
    return bool((link := _STATUS.match(str(url))) and erased.post(link[1]))


def erase(body: bytes, erased: Erased) -> bytes:
    gone: list[Json] = []
    kept: list[Json] = []

    def change(entry: Json) -> Json | None:
        if "expanded_url" in entry:  # X adds one to a quote, with the name of its author
            return None if links_to_erased(entry["expanded_url"], erased) else entry
        if "resource_type" in entry or "resource_id" in entry:  # an error
            names = (entry.get("value"), entry.get("resource_id"))
            return None if any(erased.post(name) or erased.account(name) for name in names) else entry
        if "id" not in entry or "type" in entry or "start" in entry:  # not what another's post refers to or mentions
            return {key: value for key, value in entry.items() if not (key in _ENDS and erased.post(value))}
        if "username" in entry and "text" not in entry:
            return None if erased.account(entry["id"]) else entry
        is_erased = erased.post(entry["id"]) or erased.account(entry.get("author_id"))
        if "text" in entry:
            (gone if is_erased else kept).append(entry)
        return None if is_erased else entry

    def without_orphans(entry: Json) -> Json:
        lists = ((name, key) for name, key in _ATTACHED.items() if isinstance(entry.get(name), list))
        return entry | {name: [item for item in entry[name] if item.get(key) not in orphans] for name, key in lists}

    body = pruned(body, change)
    orphans = _names_in(gone) - _names_in(kept)
    return pruned(body, without_orphans) if orphans and body else body


def _names_in(value: Any) -> set[str]:
    """All its strings, among which are the keys of its media, polls and places."""
    if isinstance(value, dict | list):
        return set().union(*map(_names_in, value.values() if isinstance(value, dict) else value))
    return {value} if isinstance(value, str) else set()
