"""Erases from one line of each kind of file that a collection keeps. An empty result drops the line."""

from collections.abc import Callable
from pathlib import Path, PurePath

import msgspec

from socialcrawl.collection.erased import NAME, URL
from socialcrawl.collection.folder import JOINED
from socialcrawl.collection.orders import SET_ORDER, Event
from socialcrawl.collection.subjects import PageKey, PrefixKey, read_subject
from socialcrawl.maintenance.erasure.plan import Plan
from socialcrawl.maintenance.erasure.scrubber import Scrubber
from socialcrawl.schema.journal import FORMAT, read_event
from socialcrawl.schema.keys import AccountKey

_KEPT_OF_AN_ORDER = ("v", "time", "at", "event", "operator", SET_ORDER)
UNTOUCHED = (
    "setting",
    "erase",
    "replaced",
    "copy replaced",
    "offload",
    "plugins",
    JOINED,
)  # events that hold settings, digests or files
_URL_COLUMN = 3


class Lines:
    def __init__(self, scrubber: Scrubber, plan: Plan) -> None:
        self._scrubber, self._erased, self._kept_orders = scrubber, plan.erased, plan.kept_orders

    def for_file(self, name: str) -> Callable[[bytes], bytes] | None:
        """By its name in a harvest's folder, or in its metadata WARC."""
        path = PurePath(name)
        if "journal" in name:
            return self.journal
        if path.name.endswith("gaps.jsonl"):
            return self._gap
        return {".log": self._log, ".txt": self._report}.get(path.suffix)

    def text(self, line: bytes) -> bytes:
        return self._scrubber.text(line.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _log(self, line: bytes) -> bytes:
        new = self.text(line)
        return b"" if new.split()[_URL_COLUMN : _URL_COLUMN + 1] == [URL.encode()] else new

    def _report(self, line: bytes) -> bytes:
        is_named = self.text(line) != line or any(map(self._scrubber.is_host, line.decode(errors="replace").split()))
        return b"" if is_named else line

    def _gap(self, line: bytes) -> bytes:
        try:
            gap = msgspec.json.decode(line)
        except ValueError:
            return self.text(line)
        return b"" if self._scrubber.is_about_it(gap) else self._line(line, gap, self._scrubber.json(gap))

    def journal(self, line: bytes) -> bytes:
        if (event := read_event(line, Path("a journal"))) is None:
            return self.text(line)
        if event["event"] in UNTOUCHED:
            return line
        new = self._scrubber.json(event)
        if _subject_of(new) != _subject_of(event):
            return b""
        return self._line(line, event, new, v=FORMAT)

    def event(self, line: bytes) -> bytes:
        """One of records/events.jsonl, without its line break. An order keeps its place, and loses its subject."""
        event = read_event(line, Path("events.jsonl"))
        if event is None or event["event"] in UNTOUCHED:
            return line
        prefix = [under] if (under := event.get("under", "")).startswith("prefix ") else []  # its members end with it
        if event["event"] in ("withdraw", "restore") and any(map(self._is_erased, (event["subject"], *prefix))):
            new = {key: event[key] for key in _KEPT_OF_AN_ORDER if key in event} | {"subject": NAME}
        else:
            new = self._scrubber.json(event) | {key: event[key] for key in ("subject", "output") if key in event}
            new |= {"under": under} if under in self._kept_orders else {}
            if event["event"] == "enforced":
                kept = (name for name in event["urls"] if not self._is_erased(name))
                new["urls"] = {name: self._scrubber.json(event["urls"][name], "urls") for name in kept}
        return self._line(line, event, new, v=FORMAT).rstrip(b"\n")

    def _is_erased(self, name: str) -> bool:
        if name == NAME or name in self._kept_orders:
            return False
        subject = read_subject(name)
        if isinstance(subject, PageKey | PrefixKey):
            return self._erased.takes_in(subject)
        is_handle = isinstance(subject, AccountKey) and subject.id.startswith("@")
        return subject in self._erased or (is_handle and self._erased.has_account(subject.platform, subject.id[1:]))

    @staticmethod
    def _line(line: bytes, old: Event, new: Event, **more: object) -> bytes:
        return line if new == old else msgspec.json.encode(new | more) + b"\n"


def _subject_of(event: Event) -> object:
    """Of an event in a journal."""
    target = event["entry"]["target"] if event["event"] == "outcome" else {}
    return event.get("post"), event.get("account"), target.get("ref"), target.get("url"), target.get("origin")
