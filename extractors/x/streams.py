"""X's filtered and sample streams."""

import json
import zlib
from collections.abc import Callable, Generator, Sequence

from socialcrawl.plugin import (
    Call,
    Page,
    Reply,
    Sifted,
    Stopped,
    Stream,
    StreamSeed,
    Temporary,
    Unavailable,
    json_or_none,
    read_json,
    with_query,
)

from .replies import WORST_POST_PRICE, Json, read_posts

API = "https://api.x.com/2"
RULES = f"{API}/tweets/search/stream/rules"
SAMPLE = "sample"
_RULE_LENGTH = 1024


def read_message(message: bytes) -> Page:
    body = read_json(message)
    if "limit" in body:
        return Page(withheld=int(body["limit"]["track"]))
    if "delete" in body:
        return Page(deleted=[body["delete"]["status"]["id_str"]])
    return read_posts(body)


class XStream(Stream):
    silence = 30  # it sends a blank line every 20 s
    price = WORST_POST_PRICE

    def __init__(
        self, name: str, seeds: Sequence[StreamSeed], fields: dict[str, str], check: Callable[[Reply], None]
    ) -> None:
        super().__init__(name, seeds)
        self._fields = fields
        self._check = check
        self._by_tag: dict[str, int] = {}
        self._by_author = {seed.account: number for number, seed in enumerate(seeds) if seed.account}

    def url(self, cursor: str) -> str:
        return with_query(f"{API}/tweets/{'sample' if self.name == SAMPLE else 'search'}/stream", self._fields)

    def sift(self, message: bytes) -> Sifted:
        body = read_json(message)
        if "data" not in body:
            return Sifted(0)
        tags = [rule.get("tag") for rule in body.get("matching_rules", ())]
        ours = [self._by_tag[tag] for tag in tags if tag in self._by_tag]
        # The project's other rules deliver on this connection too, and are paid for all the same.
        if tags and not ours:
            return Sifted(paid=True)
        return Sifted(self._by_author.get(body["data"].get("author_id"), ours[0] if ours else 0), paid=True)

    def _rules(self, tag: str) -> dict[str, str]:
        """By tag. Accounts share rules, since a project may have only a thousand."""
        queries: list[tuple[int, str]] = [(n, seed.ref.value) for n, seed in enumerate(self.seeds) if not seed.account]
        for count, (id, number) in enumerate(self._by_author.items()):
            if count and len(queries[-1][1]) + len(id) + 9 <= _RULE_LENGTH:
                queries[-1] = queries[-1][0], f"{queries[-1][1]} OR from:{id}"
            else:
                queries.append((number, f"from:{id}"))
        tagged = {f"{tag}-{zlib.crc32(query.encode()):08x}": (number, query) for number, query in queries}
        self._by_tag = {name: number for name, (number, _) in tagged.items()}
        return {name: query for name, (_, query) in tagged.items()}

    def _body(self, reply: Reply) -> Json:
        try:
            self._check(reply)
        except Unavailable as refusal:
            raise Stopped(f"X refused the stream's rules: {refusal}") from None
        body = json_or_none(reply)
        if not isinstance(body, dict):
            raise Temporary("the reply is not a page of the API")
        return body

    def _set_rules(self, tag: str, wanted: dict[str, str]) -> Generator[Call, Reply, None]:
        standing: list[Json] = []
        token = None
        while token != "":
            body = self._body((yield Call(with_query(RULES, {"pagination_token": token}))))
            standing += body.get("data") or ()
            token = (body.get("meta") or {}).get("next_token", "") if len(standing) < 100_000 else ""
        ours = {rule["tag"]: rule["id"] for rule in standing if str(rule.get("tag")).startswith(f"{tag}-")}
        if stale := [id for name, id in ours.items() if name not in wanted]:
            self._body((yield Call(RULES, json.dumps({"delete": {"ids": stale}}).encode())))
        # X refuses a rule that someone else already has. Theirs then delivers for us.
        theirs = {rule["value"]: rule.get("tag") for rule in standing if rule["id"] not in ours.values()}
        self._by_tag |= {theirs[query]: self._by_tag[name] for name, query in wanted.items() if query in theirs}  # type: ignore[misc]
        if new := [
            {"value": query, "tag": name} for name, query in wanted.items() if name not in ours and query not in theirs
        ]:
            body = self._body((yield Call(RULES, json.dumps({"add": new}).encode())))
            if errors := body.get("errors"):
                raise Stopped(
                    f"X refused the rule {errors[0].get('value')!r}: {errors[0].get('details') or errors[0].get('title')}"
                )

    def setup(self, tag: str) -> Generator[Call, Reply, None]:
        if self.name != SAMPLE:
            yield from self._set_rules(tag, self._rules(tag))

    def teardown(self, tag: str) -> Generator[Call, Reply, None]:
        if self.name != SAMPLE:
            yield from self._set_rules(tag, {})

    def refused(self, reply: Reply) -> None:
        if reply.status in (400, 401, 402, 403, 404) or b"usage-capped" in reply.body:
            self._check(reply)

    def backoff(self, attempt: int, status: int) -> float:
        if status <= 0:
            return min(0.25 * (attempt + 1), 16)
        return float(60 * 2**attempt if status == 429 else min(5 * 2**attempt, 320))
