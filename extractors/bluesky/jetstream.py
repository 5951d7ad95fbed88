"""Jetstream, v1 and v2. It cannot filter by words or language, so that is done here."""

import re
from collections.abc import Sequence

import msgspec

from socialcrawl.plugin import (
    Media,
    Page,
    Post,
    Reply,
    Sifted,
    Stream,
    StreamSeed,
    TooOld,
    Unavailable,
    read_json,
    seconds,
    with_query,
)

from .replies import Json, add_link, image, read_record, type_of

POSTS = "app.bsky.feed.post"
EVERYTHING = "*"


class _Record(msgspec.Struct):
    text: str = ""
    langs: list[str] | None = None


class _Event(msgspec.Struct):
    """As little of either version as sifting needs."""

    did: str = ""
    time_us: int = 0
    seq: int = 0
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: msgspec.Raw = msgspec.Raw(b"{}")
    commit: "_Event | None" = None
    payload: "_Event | None" = None


_event = msgspec.json.Decoder(_Event).decode
_record = msgspec.json.Decoder(_Record).decode


class _Terms:
    """Words and "phrases" that must all be there, in alternatives joined by OR. lang:da goes by the label."""

    def __init__(self, query: str) -> None:
        self._alternatives = []
        for part in query.split(" OR "):
            terms = [term.strip('"').casefold() for term in re.findall(r'"[^"]+"|\S+', part) if term != EVERYTHING]
            words = [
                (term, re.compile(rf"(?<!\w){re.escape(term)}(?!\w)")) for term in terms if not term.startswith("lang:")
            ]
            self._alternatives.append((words, {term[5:] for term in terms if term.startswith("lang:")}))

    def match(self, text: str, labels: set[str]) -> bool:
        return any(
            all(word in text and pattern.search(text) for word, pattern in words) and languages <= labels
            for words, languages in self._alternatives
        )


class Jetstream(Stream):
    websocket = True
    replays = 36 * 3600

    def __init__(self, address: str, seeds: Sequence[StreamSeed]) -> None:
        self._address = re.sub("^ws", "http", address)
        super().__init__(f"jetstream {self._address.split('/')[2]}", seeds)
        self._accounts = {seed.account: number for number, seed in enumerate(seeds) if seed.account}
        self._terms = [(number, _Terms(seed.ref.value)) for number, seed in enumerate(seeds) if not seed.account]

    def url(self, cursor: str) -> str:
        name = "collections" if "/xrpc/" in self._address else "wantedCollections"
        return with_query(self._address, {name: POSTS, "cursor": cursor})

    def sift(self, message: bytes) -> Sifted:
        outer = _event(message)
        event = outer.payload or outer
        commit, found = event.commit or event, Sifted(cursor=str(event.seq or event.time_us or ""))
        if commit.collection != POSTS:
            return found
        uri = f"at://{event.did}/{POSTS}/{commit.rkey}"
        if commit.operation == "delete":
            found.seed, found.deletes = self._accounts.get(event.did, 0), uri
            return found
        found.seed, found.post = self._accounts.get(event.did), uri
        if found.seed is None and self._terms:
            try:
                record = _record(commit.record)
            except ValueError:  # anyone can write any record; a stranger's broken one is no loss
                return found
            text, labels = record.text.casefold(), {label.partition("-")[0] for label in record.langs or ()}
            found.seed = next((number for number, terms in self._terms if terms.match(text, labels)), None)
        return found

    def refused(self, reply: Reply) -> None:
        if b"CursorTooOld" in reply.body:
            raise TooOld
        if reply.status in (400, 404):
            raise Unavailable(f"Jetstream answered {reply.status}; check bluesky.jetstream")


def read_message(message: bytes) -> Page:
    body = read_json(message)
    event = body.get("payload") or body
    commit = event.get("commit") or event
    if commit.get("collection") != POSTS:
        return Page()
    did = event["did"]
    uri = f"at://{did}/{POSTS}/{commit['rkey']}"
    if commit["operation"] == "delete":
        return Page(deleted=[uri])
    post = read_record(
        uri, did, commit["record"], seconds(event["time"]) if "time" in event else event["time_us"] / 1e6
    )
    _embed(post, commit["record"].get("embed") or {})
    return Page([post])


def _embed(post: Post, embed: Json) -> None:
    """A record names its media by content id. These are the addresses that the AppView makes of them."""
    match type_of(embed):
        case "images" | "gallery":
            for item in embed.get("images") or embed.get("items") or ():
                if link := item.get("image", {}).get("ref", {}).get("$link"):
                    post.media.append(image(post.author_id, link, item.get("alt") or ""))
        case "video":
            folder = f"{post.author_id.replace(':', '%3A')}/{embed['video']['ref']['$link']}"
            post.media.append(Media(f"https://video.bsky.app/watch/{folder}/playlist.m3u8", "video"))
        case "external":
            add_link(post, embed["external"]["uri"])
        case "record" if POSTS in embed["record"]["uri"]:
            post.quote_of = embed["record"]["uri"]
        case "recordWithMedia":
            _embed(post, embed["media"])
            _embed(post, embed["record"] | {"$type": "record"})
