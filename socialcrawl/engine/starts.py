"""The spider's start: a request for each seed, which `process_start` may change, hold back or drop.

The frontier decides when a seed is due. Its job then waits here until the seed's request has come through.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote

from msgspec.structs import replace
from scrapy import Request
from w3lib.url import safe_url_string

from socialcrawl.config.plugins import Plugins
from socialcrawl.engine.attempt import Attempt, one_of
from socialcrawl.engine.requests import Additions, meta_for
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.target import WEB, AuditTarget, PageTarget, Target, Trail


def _address(plugins: Plugins, seed: Ref) -> str:
    """Where readers find it. One seed may take many API calls, and one call may serve many seeds."""
    if seed.platform == WEB:
        return seed.value
    url = plugins.platforms[seed.platform].web_url(seed) if plugins.can_ask(seed) else ""
    return url or f"seed://{seed.platform}/{seed.kind}/{quote(seed.value, safe='')}"


def _seed_of(target: Target) -> Ref | None:
    """The seed, if the target asks for that itself."""
    if isinstance(target, AuditTarget):
        return target.ref
    is_first = not target.trail.hops if isinstance(target, PageTarget) else target.is_seed
    return target.trail.seed if is_first else None


class Starts:
    def __init__(self, additions: Additions, send: Callable[[Attempt], None]) -> None:
        self._additions = additions
        self._send = send
        self._seeds: dict[str, list[Ref]] = defaultdict(list)  # by address, as a new Request would spell it
        self._unseen: set[Ref] = set()  # their requests have not come through
        self._held: dict[Ref | None, list[Attempt]] = defaultdict(list)
        self._middleware: list[str] = []
        self._ended = False
        self._settled = asyncio.Event()  # no more seeds will come through
        self._error: Exception | None = None

    def expect(self, seeds: Iterable[Ref], plugins: Plugins, middleware: list[str]) -> None:
        self._middleware, self._unseen = middleware, set()
        for seed in seeds:
            self._seeds[safe_url_string(_address(plugins, seed))].append(seed)
            self._unseen.add(seed)

    def requests(self) -> Iterator[Request]:
        for url, [seed, *_] in list(self._seeds.items()):
            yield Request(url, meta=meta_for(seed, Trail(seed)), dont_filter=True)

    def passed(self, request: Request) -> bool:
        """Gives whether the request stands for a seed."""
        seeds = self._seeds.pop(safe_url_string(request.url), []) if request.method == "GET" else []
        for seed in seeds:
            self._unseen.discard(seed)
            self._additions.keep(str(seed), request)
            for attempt in self._held.pop(seed, []):
                self.admit(attempt)
        if not self._unseen:
            self._settled.set()
        return bool(seeds)

    def end(self, error: Exception | None) -> None:
        self._ended, self._error = True, error
        self._settled.set()
        while self._held:
            for attempt in self._held.popitem()[1]:
                self.admit(attempt)

    def admit(self, attempt: Attempt) -> None:
        barred = [target for target in attempt.job.targets if _seed_of(target) in self._unseen] if self._unseen else []
        if not barred:
            self._send(attempt)
        elif not self._ended:
            self._held[_seed_of(barred[0])].append(attempt)
        else:
            attempt.job = replace(attempt.job, targets=barred)  # the rest of a batch stays in the frontier
            if self._error:
                attempt.failed(self._error)
            else:
                attempt.refusal = self._refusal
            attempt.end()

    @property
    def _refusal(self) -> Verdict:
        return Verdict(False, "process_start did not pass the seed on", one_of(self._middleware))

    async def refused(self) -> dict[Ref, Verdict]:
        await self._settled.wait()
        return dict.fromkeys(self._unseen, self._refusal)
