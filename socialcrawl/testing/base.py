"""What a contract's subclass declares, and the sandbox and archivist that each check gets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pytest
from aiohttp import web

from socialcrawl.plugin import Platform
from socialcrawl.sandbox import Message, Part, Person, Sandbox
from socialcrawl.sandbox.server import Answer, Hit
from socialcrawl.testing.archivist import Archivist, hits
from socialcrawl.testing.loopback import loopback_guard
from socialcrawl.testing.runner import Run
from socialcrawl.testing.spoilers import only

FEATURES = (
    "credentials",
    "cursors",
    "media",
    "positions",
    "rate limits",
    "rename notices",
    "renames",
    "search",
    "timelines",
)
PICTURE = "https://pics.example/1.svg"


class ContractBase:
    platform: ClassVar[type[Platform]]
    list_call: ClassVar[str]  # in the URL of each call for a timeline; for a search, if there are no timelines
    spelling: ClassVar[str] = "{}"  # makes a handle of a name
    part: ClassVar[type[Part] | None] = None  # needed only if no entry point names it
    lacks: ClassVar[Mapping[str, str]] = {}  # one of FEATURES: the reason to show for its skipped checks
    settings: ClassVar[Mapping[str, object]] = {}  # for every crawl, spelled web__hops
    gone_says: ClassVar[str] = ""  # how the reason begins that is given for an account that does not exist
    secret_hosts: ClassVar[Sequence[str]] = ()  # where secrets may go; by default, every host that the part serves
    formats: ClassVar[Sequence[str]] = ("jsonl", "csv", "xlsx", "graphml", "hosts")  # exported after odd replies
    draws: ClassVar[Sequence[Any]] = (0,)  # random seeds for the odd replies

    def emptied(self, body: Any) -> Any:
        """The JSON of a page, with its cursor but without its posts."""
        return only(body, set())

    @pytest.fixture(autouse=True)
    def _on_loopback(self, tmp_path: Path) -> Iterator[None]:
        if unknown := self.lacks.keys() - set(FEATURES):
            pytest.fail(f"`lacks` names {sorted(unknown)}; choose from {FEATURES}")
        parts = [self.part] if self.part else []
        with loopback_guard(), Sandbox(parts=parts) as self.sandbox, Archivist(tmp_path, self.sandbox) as self.user:
            self.world = self.sandbox.world
            self.api: Part = getattr(self.sandbox, self.platform.name)
            self.api.page_size = 5
            for name in self.platform.credentials:  # the author's real ones stay out
                self.user.env.setdefault(name, None)
            yield

    def needs(self, *features: str) -> None:
        """Skip the check if the platform lacks one of these."""
        lacking = self.lacking()
        for feature in features:
            if feature in lacking:
                pytest.skip(f"{self.platform.name} lacks {feature}: {lacking[feature]}")

    def lacking(self) -> dict[str, str]:
        return dict(self._ruled_out()) | dict(self.lacks)

    def _ruled_out(self) -> Iterator[tuple[str, str]]:
        """What the declarations of the platform and its part rule out."""
        endpoints = self.platform.endpoints
        if "timeline" not in endpoints:
            yield "timelines", "it has no timeline endpoint"
        if not endpoints.keys() & {"search", "hashtag"}:
            yield "search", "it has no search or hashtag endpoint"
        if not endpoints[self._list_kind].clock:
            yield "positions", f"its {self._list_kind} endpoint has no clock"
        if not (self.platform.credentials or self.api.environment):
            yield "credentials", "it declares none"
        if self.platform.resume_at is Platform.resume_at and not self.api.retry_after:
            yield "rate limits", "it has no resume_at, and its part sends no Retry-After"

    @property
    def _list_kind(self) -> str:
        """The kind of list that most checks page through."""
        for kind in ("timeline", "search", "hashtag"):
            if kind in self.platform.endpoints:
                return kind
        pytest.fail(f"the contract needs a timeline, search or hashtag endpoint, and {self.platform.name} has none")

    def account(self, name: str, posts: int = 0) -> Person:
        """Someone whose posts are named anna00, anna01 and so on, newest first."""
        person = self.world.person(self.platform.name, self.spelling.format(name))
        person.name = name
        for number in range(posts):
            self.post(person, f"{name}{number:02}", 1000 + 10 * number, images=[PICTURE])
        return person

    def post(self, author: Person, text: str, ago: float, **details: object) -> Message:
        """A post that a search for its author's name finds too."""
        return self.world.post(author, text, ago, tags=[author.name], **details)

    def seed(self, name: str) -> str:
        """The seed that lists the posts of an account."""
        if self._list_kind != "timeline":
            return self.search(name)
        return f"{self.platform.name} timeline {self.spelling.format(name)}"

    def search(self, word: str) -> str:
        return f"{self.platform.name} search {word if 'search' in self.platform.endpoints else '#' + word}"

    def crawl(self, seeds: str | None, *options: object, expect: int | None = 0, **settings: Any) -> Run:
        return self.user.crawl(seeds, *options, expect=expect, **{**self.settings, **settings})

    def list_calls(self) -> list[Hit]:
        return hits(self.sandbox, self.list_call)

    def spoil(self, change: Callable[[web.Response], web.Response]) -> None:
        """Pass each page of the list through `change`."""

        async def intercept(request: web.Request, answer: Answer) -> web.StreamResponse:
            response = await answer()
            if self.list_call in str(request.url) and isinstance(response, web.Response):
                return change(response)
            return response

        self.sandbox.intercept = intercept
