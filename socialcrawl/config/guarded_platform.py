"""A platform as the core uses it: each method goes through the guard, and has its answer checked."""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from socialcrawl.config.guard import FAULTS_OF_PLUGINS, Faults, Guarded, checked, constructed, copied
from socialcrawl.config.page_check import checked_page
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.erasing import Erased
from socialcrawl.plugin.model import Account, Mention, Page, Post, Ref
from socialcrawl.plugin.platform import Auth, Failure, Login, Platform, Query, Quota
from socialcrawl.plugin.reply import Reply
from socialcrawl.plugin.stream import Sifted, Stream, StreamSeed
from socialcrawl.util import urls
from socialcrawl.util.diagnostics import blanked, keep_out_of_logs

_SENDABLE = re.compile(r"https?://[a-z0-9.:\[\]-]+/[!-~]*")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FAILURE, _UNUSABLE = (Failure,), (ValueError,)


class GuardedPlatform(Guarded[Platform]):
    """Methods that concern one call raise PluginFault. The others fall back on a safe answer."""

    def __init__(self, cls: type[Platform], options: Any, env: Mapping[str, str], faults: Faults) -> None:
        super().__init__(constructed(cls, "extractor", faults, options, env), cls.name, "extractor", faults)
        platform = self._plugin
        self.also_called, self.endpoints, self.credentials = (
            platform.also_called,
            platform.endpoints,
            platform.credentials,
        )
        self.hosts, self.quick_hosts = platform.hosts, platform.quick_hosts
        self.domain_handles, self.takes_bare_handles = platform.domain_handles, platform.takes_bare_handles
        self.has_opt_out, self.federated = platform.has_opt_out, platform.federated
        self.quotas = [_as_set(quota, options) for quota in platform.quotas]
        self.unknowable, self.files_left_out = platform.unknowable, platform.files_left_out
        self.links_are_pages, self.has_comments = platform.links_are_pages, platform.has_comments
        self.signs = cls.unsigned is not Platform.unsigned
        self.counts_reposts, self.undated_edits = platform.counts_reposts, platform.undated_edits
        self.reposts_by_words = platform.reposts_by_words
        self.redacts = cls.redact is not Platform.redact
        self.charges = any(endpoint.price for endpoint in self.endpoints.values())
        self._credentials = [env.get(name, "") for name in self.credentials]
        self._last_sent: list[str] = []
        keep_out_of_logs(self.name, self._secrets_for_logs)

    def _secrets_for_logs(self) -> list[str]:
        """It runs while a fault is being logged, so it cannot log one."""
        with suppress(*FAULTS_OF_PLUGINS):
            return [*self._credentials, *self._last_sent, *self._own_secrets(self._plugin)]
        return [*self._credentials, *self._last_sent]

    @staticmethod
    def _own_secrets(platform: Platform) -> list[str]:
        return checked([secret for secret in platform.secrets() if secret], list[str])

    def secrets(self) -> list[str]:
        own: list[str] = self.call_or([], "secrets", self._own_secrets)
        return [*filter(None, self._credentials), *own]

    def own_ref(self, ref: Ref) -> Ref:
        """Raises unless the platform can be asked for it."""
        ref = checked(ref, Ref)
        if ref.platform != self.name or ref.kind not in self.endpoints or not ref.value:
            raise TypeError(f"{ref!r} is not one of its endpoints")
        return ref

    def recognise(self, text: str) -> Ref | None:
        def ask(platform: Platform) -> Ref | None:
            return self.own_ref(ref) if (ref := platform.recognise(text)) else None

        return self.call_or(None, "recognise", ask, _UNUSABLE, text)

    def seed(self, kind: str, value: str) -> Ref:
        if kind not in self.endpoints:
            raise ValueError(f"{self.name} has no kind {kind!r}")
        return self._seed_by("seed", lambda p: p.seed(kind, value))

    def hashtag(self, tag: str, seen_in: Post | None = None) -> Ref:
        return self._seed_by("hashtag", lambda p: p.hashtag(tag, seen_in and copied(seen_in)))

    def _seed_by(self, method: str, make: Callable[[Platform], Ref]) -> Ref:
        ref = self.call_or(None, method, lambda p: self.own_ref(make(p)), _UNUSABLE)
        if ref is None:
            raise ValueError(f"{self._who} failed in {method}")
        return ref

    def _text(self, method: str, ask: Callable[[Platform], str], fallback: str = "") -> str:
        return self.call_or(fallback, method, lambda p: str.encode(ask(p) or fallback).decode())

    def web_url(self, ref: Ref) -> str:
        return self._text("web_url", lambda p: p.web_url(ref))

    def mention_url(self, mention: Mention, post: Post) -> str:
        return self._text("mention_url", lambda p: p.mention_url(mention, copied(post)))

    def recheck(self, account: Account) -> str:
        return self._text("recheck", lambda p: p.recheck(replace(account)))

    def queue(self, kind: str, value: str) -> str:
        return self._text("queue", lambda p: p.queue(kind, value), fallback=kind)

    def missing_credentials(self, kind: str, value: str) -> str:
        return self._text("missing_credentials", lambda p: p.missing_credentials(kind, value))

    def guess(self, ref: Ref) -> str:
        return self._text("guess", lambda p: p.guess(ref))

    def unsigned(self, url: str) -> str:
        return self._text("unsigned", lambda p: p.unsigned(url)) if self.signs and url else ""

    def other_urls(self, url: str) -> list[str]:
        return self.call_or([], "other_urls", lambda p: [*filter(None, map(urls.clean, p.other_urls(url)))])

    def post_alias(self, url: str) -> str:
        return self._text("post_alias", lambda p: p.post_alias(url))

    def fill(self, ref: Ref) -> Ref | None:
        if ref.kind not in self.endpoints:
            return None
        return self.call_or(None, "fill", lambda p: self.own_ref(filling) if (filling := p.fill(ref)) else None)

    def can_look_up(self, post: Post) -> bool:
        return self.call_or(False, "can_look_up", lambda p: bool(p.can_look_up(copied(post))))

    def resume_at(self, reply: Reply) -> float | None:
        return self.call_or(
            None, "resume_at", lambda p: None if (at := p.resume_at(reply)) is None else checked(at, float)
        )

    def request(self, query: Query) -> Call:
        return self.call("request", lambda p: self.sendable(p.request(query)))

    def sendable(self, call: Call | str) -> Call:
        """Raises if it cannot be sent, or would put a secret into the logs."""
        call = as_call(call)
        if blanked(call.url.encode(), self.secrets()) != call.url.encode():
            raise ValueError("the URL holds a secret; give that in `authorize`")
        return call

    def authorize(self, query: Query, url: str) -> Auth:
        auth = self.call("authorize", lambda p: checked(p.authorize(query, url), Auth), _FAILURE)
        self._last_sent = [*auth.headers.values(), *auth.params.values()]
        return auth

    def login(self, query: Query) -> Login | None:
        def ask(platform: Platform) -> Login | None:
            login = platform.login(query)
            return login and replace(checked(login, Login), url=as_call(login.url).url)

        return self.call("login", ask, _FAILURE)

    def logged_in(self, reply: Reply) -> None:
        self.call("logged_in", lambda p: p.logged_in(reply), _FAILURE)

    def redact(self, reply: Reply) -> bytes:
        return self.call("redact", lambda p: bytes(memoryview(p.redact(reply)))) if self.redacts else reply.body

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        """Also raises ValueError, for a body that the platform cannot read."""
        return self.call("erase", lambda p: bytes(memoryview(p.erase(reply, erased))), _UNUSABLE)

    def parse(self, query: Query, reply: Reply) -> Page:
        return self.call("parse", lambda p: checked_page(p.parse(query, reply), self.own_ref), _FAILURE)

    def read_message(self, url: str, message: bytes) -> Page:
        return self.call("read_message", lambda p: checked_page(p.read_message(url, message), self.own_ref))

    def streams(self, seeds: Sequence[StreamSeed]) -> list["GuardedStream"]:
        return self.call_or([], "streams", lambda p: [GuardedStream(stream, self) for stream in p.streams(seeds)])


class GuardedStream(Guarded[Stream]):
    def __init__(self, stream: Stream, platform: GuardedPlatform) -> None:
        super().__init__(stream, platform.name, "stream", platform.faults)
        self._platform = platform
        self.name, self.websocket = checked(stream.name, str), bool(stream.websocket)
        self.seeds = checked(list(stream.seeds), list[StreamSeed])
        self.silence, self.price, self.replays = map(float, (stream.silence, stream.price, stream.replays))
        self.heartbeat = float(stream.heartbeat)

    def url(self, cursor: str) -> str:
        return self.call("url", lambda s: self._platform.sendable(s.url(cursor)).url, _FAILURE)

    def sift(self, message: bytes) -> Sifted:
        def ask(stream: Stream) -> Sifted:
            found = checked(stream.sift(message), Sifted)
            if found.seed is not None and not 0 <= found.seed < len(self.seeds):
                raise IndexError(f"it has no seed {found.seed}")
            return found

        return self.call("sift", ask)

    def converse(self, method: str, tag: str) -> Generator[Call, Reply, None]:
        """Runs `setup` or `teardown`, with each step guarded."""
        calls = self.call(method, lambda s: iter(getattr(s, method)(tag)), _FAILURE)
        reply: Reply | None = None

        def step(_: Stream) -> Call | None:
            with suppress(StopIteration):
                return self._platform.sendable(next(calls) if reply is None else calls.send(reply))
            return None

        while call := self.call(method, step, _FAILURE):
            reply = yield call

    def refusals(self) -> dict[int, str]:
        def ask(stream: Stream) -> dict[int, str]:
            found = checked(dict(stream.refusals()), dict[int, str])
            if unknown := found.keys() - range(len(self.seeds)):
                raise IndexError(f"it has no seed {min(unknown)}")
            return found

        return self.call("refusals", ask)

    def cursor_at(self, moment: float) -> str:
        return self.call_or("", "cursor_at", lambda s: checked(s.cursor_at(moment), str))

    def refused(self, reply: Reply) -> None:
        self.call("refused", lambda s: s.refused(reply), _FAILURE)

    def backoff(self, attempt: int, status: int) -> float:
        return self.call_or(60.0, "backoff", lambda s: checked(s.backoff(attempt, status), float))


def _as_set(quota: Quota, options: Any) -> Quota:
    return replace(quota, units=getattr(options, quota.setting)) if quota.setting else quota


def as_call(call: Call | str) -> Call:
    """Raises if a plugin's call cannot be sent. A URL that can is left alone, since a signature may cover it."""
    call = Call(call) if isinstance(call, str) else checked(call, Call)
    url = call.url if _SENDABLE.fullmatch(call.url) else urls.clean(call.url)
    if url is None:
        raise ValueError(f"{call.url!r} is not an http or https URL")
    if not all(map(_TOKEN.fullmatch, (call.verb, *call.headers))) or not "".join(call.headers.values()).isprintable():
        raise ValueError("the method or a header cannot be sent as it is written")
    return replace(call, url=url.partition("#")[0])
