"""The names of a harvest's counters that take a parameter. harvest.json keeps them under `tally`."""

from collections import Counter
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
MOST_RENAMED, FURTHER_RENAMED = 100, "further renamed seeds"
QUOTA = Family("quota")
GUESSED = Family("guessed")
FAULTS = Family("fault")
WITHHELD = Family("withheld")
ACCEPTED = {what: Family(f"{what} accepted") for what in JUDGED}
REJECTED = {what: Family(f"{what} rejected") for what in JUDGED}


def added(tally: Mapping[str, int], more: Mapping[str, int]) -> dict[str, int]:
    """Only so many renamed seeds are named, since a worker writes its whole tally at each commit."""
    total = Counter(tally)
    total.update(more)
    if new := [name for name in RENAMED.members(more) if RENAMED.name(name) not in tally]:
        for name in new[max(0, MOST_RENAMED - len(RENAMED.members(tally))) :]:
            del total[RENAMED.name(name)]
            total[FURTHER_RENAMED] += 1
    return dict(total)


def decision(what: Judged, verdict: Verdict) -> str:
    return (ACCEPTED if verdict.accepted else REJECTED)[what].name(verdict.rule)
