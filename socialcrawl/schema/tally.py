"""The names of a harvest's counters that take a parameter. harvest.json keeps them under `tally`."""

from collections.abc import Mapping
from typing import Literal

from socialcrawl.plugin.rule import Verdict

Judged = Literal["post", "account", "page", "url"]
JUDGED: dict[Judged, str] = {"post": "posts", "account": "accounts", "page": "pages", "url": "URLs"}


class Family:
    """Counters that share the start of their name."""

    def __init__(self, prefix: str) -> None:
        self._prefix = f"{prefix} "

    def name(self, member: str) -> str:
        return self._prefix + member

    def members(self, tally: Mapping[str, int]) -> dict[str, int]:
        own = ((name, count) for name, count in sorted(tally.items()) if count and name.startswith(self._prefix))
        return {name.removeprefix(self._prefix): count for name, count in own}


RENAMED = Family("renamed")
QUOTA = Family("quota")
GUESSED = Family("guessed")
FAULTS = Family("fault")
WITHHELD = Family("withheld")
ACCEPTED = {what: Family(f"{what} accepted") for what in JUDGED}
REJECTED = {what: Family(f"{what} rejected") for what in JUDGED}


def decision(what: Judged, verdict: Verdict) -> str:
    return (ACCEPTED if verdict.accepted else REJECTED)[what].name(verdict.rule)
