"""Jetstream, v1 and v2. It cannot filter by words or language, so that is done here."""

import re
from collections.abc import Generator, Sequence
from urllib.parse import urlencode

import msgspec

from socialcrawl.plugin import (
    Call,
    Media,
    Mention,
    Page,
    Post,
    Ref,
    Reply,
    Sifted,
    Stream,
    StreamSeed,
    TooOld,
    Unavailable,
    check_status,
    iso,
    json_or_none,
    read_json,
    seconds,
    with_query,
)

from .addresses import NAME
from .matching import Candidate, Matcher
from .replies import Json, add_card, image, read_record, repost_id, sort_time, type_of

POSTS = "app.bsky.feed.post"
REPOSTS = "app.bsky.feed.repost"
_MAX_QUERY = 7500  # proxies commonly refuse a request line above 8 kB; more accounts are sifted here


class _Event(msgspec.Struct):
    """As little of either version as sifting needs."""

    did: str = ""
    time_us: int = 0
    time: str = ""
    seq: int = 0
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: msgspec.Raw = msgspec.Raw(b"{}")
    account: Json | None = None
    commit: "_Event | None" = None
    payload: "_Event | None" = None


_event = msgspec.json.Decoder(_Event).decode
_record = msgspec.json.Decoder(Json).decode


class Jetstream(Stream):
    websocket = True
    replays = 36 * 3600

    def __init__(self, address: str, seeds: Sequence[StreamSeed], resolver: str) -> None:
        self._address = re.sub("^ws", "http", address)
        super().__init__(f"jetstream {self._address.split('/')[2]}", seeds)
        self._resolver = resolver
        self._accounts = {seed.account: number for number, seed in enumerate(seeds) if seed.account}
        self._dids: dict[str, str] = {}  # by handle
        self._matchers: dict[int, Matcher] = {}
        self._refusals: dict[int, str] = {}
        for number, seed in enumerate(seeds):
            try:
                if not seed.account:
                    self._matchers[number] = Matcher(seed.ref.value, self._dids)
            except ValueError as error:
                self._refusals[number] = str(error)

    def setup(self, tag: str) -> Generator[Call, Reply, None]:
        """Records name accounts only by DID."""
        for number, matcher in list(self._matchers.items()):
            for handle in (handle for handle in matcher.handles if handle not in self._dids):
                reply = yield Call(with_query(self._resolver, {"handle": handle}))
                try:
                    check_status(reply)
                except Unavailable:
                    self._refusals[number] = f"no account has the handle {handle}"
                    del self._matchers[number]
                    break
                self._dids[handle] = json_or_none(reply)["did"]

    def refusals(self) -> dict[int, str]:
        return self._refusals

    def cursor_at(self, moment: float) -> str:
        return str(int(moment * 1e6))  # v2 tells microseconds from a seq by their size

    def url(self, cursor: str) -> str:
        collections, dids = (
            ("collections", "dids") if "/xrpc/" in self._address else ("wantedCollections", "wantedDids")
        )
        wanted = [(collections, name) for name in ((POSTS, REPOSTS) if self._accounts else (POSTS,))]
        accounts = [(dids, did) for did in self._accounts]
        if not self._matchers and len(urlencode(accounts)) <= _MAX_QUERY:
            wanted += accounts
        query = urlencode([*wanted, ("cursor", cursor)] if cursor else wanted)
        return f"{self._address}{'&' if '?' in self._address else '?'}{query}"

    def sift(self, message: bytes) -> Sifted:
        outer = _event(message)
        event = outer.payload or outer
        commit, found = event.commit or event, Sifted(cursor=str(event.seq or event.time_us or ""))
        found.sent = seconds(event.time) if event.time else event.time_us / 1e6
        own = self._accounts.get(event.did)
        if event.account is not None:
            found.seed, found.about = own or 0, event.did
        if commit.collection != POSTS and (commit.collection != REPOSTS or own is None):
            return found
        uri = f"at://{event.did}/{commit.collection}/{commit.rkey}"
        if commit.operation == "delete":
            found.seed, found.deletes = own or 0, uri
            return found
        found.seed, found.post, found.author = own, uri, event.did
        if own is None and self._matchers:
            try:
                post = Candidate(event.did, _record(commit.record))
                found.seed = next((number for number, query in self._matchers.items() if query.match(post)), None)
            except (ValueError, RecursionError):  # anyone can write any record; a stranger's broken one is no loss
                pass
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
    if (account := event.get("account")) is not None:
        return Page(missing={event["did"]: "" if account["active"] else account.get("status") or "inactive"})
    if commit.get("collection") not in (POSTS, REPOSTS):
        return Page()
    did = event["did"]
    uri = f"at://{did}/{commit['collection']}/{commit['rkey']}"
    if commit["operation"] == "delete":
        return Page(deleted=[uri])
    record, seen = commit["record"], seconds(event["time"]) if "time" in event else event["time_us"] / 1e6
    if commit["collection"] == REPOSTS:
        return Page([_repost(uri, did, record["subject"]["uri"], sort_time(record, seen))])
    post = read_record(uri, did, record, seen)
    _embed(post, record.get("embed") or {})
    return Page([post])


def _repost(uri: str, did: str, original: str, moment: float) -> Post:
    """Its record only names the original. Its own URI is kept, since that is all that its deletion names."""
    author, _, key = original.split("/")[2:]
    url = f"https://bsky.app/profile/{author}/post/{key}"
    post = Post(repost_id(did, original), url, did, did, iso(moment), repost_of=original, locator=uri)
    post.repost_author, post.needs = Mention(author, author), [Ref(NAME, "post", original)]
    return post


def _embed(post: Post, embed: Json) -> None:
    """A record names its media by content id. These are the addresses that the AppView makes of them."""
    match type_of(embed):
        case "images" | "gallery":
            for item in embed.get("images") or embed.get("items") or ():
                if link := item.get("image", {}).get("ref", {}).get("$link"):
                    post.media.append(image(post.author_id, link, item.get("alt") or ""))
        case "video":
            folder = (
                f"https://video.bsky.app/watch/{post.author_id.replace(':', '%3A')}/{embed['video']['ref']['$link']}"
            )
            post.media.append(Media(f"{folder}/playlist.m3u8", "video", embed.get("alt") or ""))
            post.media.append(Media(f"{folder}/thumbnail.jpg"))
        case "external":
            add_card(post, embed["external"])
            if link := embed["external"].get("thumb", {}).get("ref", {}).get("$link"):
                post.media.append(Media(f"https://cdn.bsky.app/img/feed_thumbnail/plain/{post.author_id}/{link}@jpeg"))
        case "record" if POSTS in embed["record"]["uri"]:
            post.quote_of = embed["record"]["uri"]
        case "recordWithMedia":
            _embed(post, embed["media"])
            _embed(post, embed["record"] | {"$type": "record"})
