"""X's filtered and sample streams."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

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


class _Rule(NamedTuple):
    value: str
    tag: str
    seeds: list[int]


def _reason(error: Json) -> str:
    details = error.get("details") or error.get("detail") or error.get("message") or error.get("title") or "no reason"
    return " ".join(map(str, details)) if isinstance(details, list) else str(details)


def read_message(message: bytes) -> Page:
    body = read_json(message)
    if "limit" in body:
        return Page(withheld=int(body["limit"]["track"]))
    if "delete" in body:
        return Page(deleted=[body["delete"]["status"]["id_str"]])
    return read_posts(body)


class XStream(Stream):
    heartbeat = 20  # a blank line
    silence = 30
    price = WORST_POST_PRICE

    def __init__(
        self, name: str, seeds: Sequence[StreamSeed], fields: dict[str, str], check: Callable[[Reply], None]
    ) -> None:
        super().__init__(name, seeds)
        self._fields = fields
        self._check = check
        self._by_tag: dict[str | None, int] = {}
        self._refusals: dict[int, str] = {}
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

    def _rule(self, tag: str, numbers: list[int]) -> _Rule:
        seeds = [self.seeds[number] for number in numbers]
        query = " OR ".join(dict.fromkeys(f"from:{seed.account}" if seed.account else seed.ref.value for seed in seeds))
        rule = _Rule(query, f"{tag}-{zlib.crc32(query.encode()):08x}", numbers)
        self._by_tag[rule.tag] = numbers[0]
        return rule

    def _rules(self, tag: str) -> list[_Rule]:
        """Accounts share rules, since a project may have only a thousand."""
        queries: dict[str, list[int]] = defaultdict(list)
        shared: list[list[int]] = []
        room = 0
        for number, seed in enumerate(self.seeds):
            if not seed.account:
                queries[seed.ref.value].append(number)
                continue
            length = len(f" OR from:{seed.account}")
            if length > room:
                shared.append([])
                room = _RULE_LENGTH
            shared[-1].append(number)
            room -= length
        return [self._rule(tag, numbers) for numbers in (*queries.values(), *shared)]

    def _body(self, reply: Reply) -> Json:
        try:
            self._check(reply)
        except Unavailable as refusal:
            raise Stopped(f"X refused the stream's rules: {refusal}") from None
        body = json_or_none(reply)
        if not isinstance(body, dict):
            raise Temporary("the reply is not a page of the API")
        return body

    def _set_rules(self, tag: str, wanted: list[_Rule]) -> Generator[Call, Reply, bool]:
        """Gives whether the project has rules of others."""
        standing: list[Json] = []
        token = None
        while token != "":
            body = self._body((yield Call(with_query(RULES, {"pagination_token": token}))))
            standing += body.get("data") or ()
            token = (body.get("meta") or {}).get("next_token", "") if len(standing) < 100_000 else ""
        ours = {rule["tag"]: rule["id"] for rule in standing if str(rule.get("tag")).startswith(f"{tag}-")}
        names = {rule.tag for rule in wanted}
        if stale := [id for name, id in ours.items() if name not in names]:
            self._body((yield Call(RULES, json.dumps({"delete": {"ids": stale}}).encode())))
        # X refuses a rule that someone else already has. Theirs then delivers for us.
        theirs = {rule["value"]: rule.get("tag") for rule in standing if rule["id"] not in ours.values()}
        self._by_tag |= {theirs[rule.value]: rule.seeds[0] for rule in wanted if rule.value in theirs}
        yield from self._add(tag, [rule for rule in wanted if rule.tag not in ours and rule.value not in theirs])
        return bool(theirs)

    def _add(self, tag: str, rules: list[_Rule]) -> Generator[Call, Reply, None]:
        """One bad rule can fail its whole batch, so the rest are sent again until each is made or refused."""
        batches = [rules] if rules else []
        while batches:
            batch = batches.pop()
            reply = yield Call(RULES, json.dumps({"add": [{"value": r.value, "tag": r.tag} for r in batch]}).encode())
            body = json_or_none(reply) if reply.status in (400, 413, 422) else self._body(reply)
            body = body if isinstance(body, dict) else {}
            errors = body.get("errors") or ([body] if reply.status >= 300 else [])
            made = {rule.get("value") for rule in body.get("data") or ()}
            left = [rule for rule in batch if errors and rule.value not in made]
            blamed = {error.get("value"): error for error in errors}
            if len(left) == 1:
                blamed.setdefault(left[0].value, errors[0])
            again = [rule for rule in left if rule.value not in blamed]
            if len(again) == len(left):  # X does not say which it was
                batches += filter(None, (left[len(left) // 2 :], left[: len(left) // 2]))
                continue
            for rule in (rule for rule in left if rule.value in blamed):
                error, half = blamed[rule.value], len(rule.seeds) // 2
                if half and self.seeds[rule.seeds[0]].account and error.get("title") != "RulesCapExceeded":
                    again += [self._rule(tag, part) for part in (rule.seeds[:half], rule.seeds[half:])]
                else:
                    self._refusals |= dict.fromkeys(rule.seeds, f"X refused its rule: {_reason(error)}")
            batches += [again] if again else []

    def setup(self, tag: str) -> Generator[Call, Reply, None]:
        if self.name != SAMPLE:
            self._refusals = {}
            yield from self._set_rules(tag, self._rules(tag))

    def refusals(self) -> dict[int, str]:
        return self._refusals

    def teardown(self, tag: str) -> Generator[Call, Reply, None]:
        if self.name != SAMPLE and (yield from self._set_rules(tag, [])):
            raise Stopped("the project's other rules go on delivering")

    def refused(self, reply: Reply) -> None:
        if reply.status in (400, 401, 402, 403, 404) or b"usage-capped" in reply.body:
            self._check(reply)

    def backoff(self, attempt: int, status: int) -> float:
        if status <= 0:
            return min(0.25 * (attempt + 1), 16)
        return float(60 * 2**attempt if status == 429 else min(5 * 2**attempt, 320))
