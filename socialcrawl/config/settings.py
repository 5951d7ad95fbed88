"""The keys of socialcrawl.toml. docs/settings.md describes them."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from socialcrawl.plugin.scope import Scope
from socialcrawl.util import times
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import InputError

Amount = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Short = Annotated[str, Meta(max_length=300)]
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")  # as much of Europe writes them
_LIVE = re.compile(
    r"limits\.(?!since).*|budget\.(total_)?usd|politeness\.(m.._delay|delay_factor)|scope\.exclude.*|seeds\.(files|own_metadata)"
)


class Politeness(Struct):
    min_delay: Amount = 3
    max_delay: Amount = 30
    delay_factor: Amount = 5
    quick_delay: Amount = 0.25
    quick_hosts: list[str] = []
    robots: Literal["obey", "ignore"] = "obey"
    ignore_robots_on: list[str] = []
    obey_robots_on: list[str] = []
    max_wait: Amount = 960


class Network(Struct):
    allow_private: bool = False
    connections: Positive = 256
    timeout: Amount = 20
    max_seconds: Amount = 1200
    max_bytes: Positive = 10**10
    tries: Positive = 3
    retry_delay: Amount = 5
    user_agent: Annotated[str, Meta(pattern=r"\A[ -~]*\Z")] = ""


class Web(Struct):
    hops: Count = 0
    embed_hops: Count = 5
    recapture: bool = False
    guess_urls: bool = True
    browser: Literal["auto", "always", "never"] = "auto"
    browser_path: str = ""
    browser_sandbox: bool = True
    browser_seconds: Annotated[float, Meta(gt=0, le=3600)] = 45
    browser_tabs: Positive = 6


class Discover(Struct):
    hops: Count = 1
    posts: Count = 100
    followers: bool = False
    threads: Literal["free", "always", "never"] = "free"
    hashtags: Count = 0
    opted_out: bool = False


class History(Struct):
    days: Amount = 7
    posts: Count = 200
    paid: bool = False
    profile_days: Amount = 7
    show_deleted: bool = False


class Limits(Struct):
    posts: Positive | None = None
    posts_per_seed: Positive | None = None
    posts_per_account: Positive | None = None
    accounts: Count | None = None
    urls_per_host: Positive | None = None
    since: str = ""

    def __post_init__(self) -> None:
        _ = self.start

    @property
    def start(self) -> float | None:
        return times.seconds(self.since) if self.since else None


class Budget(Struct):
    usd: Amount = 25
    total_usd: Amount | None = None
    unbilled_usd: Amount = 0


class Warc(Struct):
    max_bytes: Positive = 10**9
    operator: str = ""
    views: bool = True
    dedupe_against: list[str] = []
    dedupe_across_urls: bool = False


class Seeds(Struct):
    files: list[str] = []
    platform: str = ""
    columns: list[str] = []
    metadata: list[str] = []
    own_metadata: list[str] = []  # columns that are kept of the collection's own list alone
    encoding: str = "utf-8"
    encodings: list[str] = []  # "ENCODING FILE", for the files that were added

    @property
    def kept_columns(self) -> list[str]:
        named = set(map(str.lower, self.metadata))
        return [*self.metadata, *(name for name in self.own_metadata if name.lower() not in named)]

    def encoding_of(self, file: str) -> str:
        own = (encoding for encoding, _, name in (each.partition(" ") for each in self.encodings) if name == file)
        return next(own, self.encoding)


class Streams(Struct):
    stall_seconds: Amount = 90
    publish_seconds: Amount = 600


class Schedule(Struct):
    every: str = ""

    def __post_init__(self) -> None:
        if self.every:
            times.duration(self.every)


class Heritrix(Struct):
    action: str = ""


class Workers(Struct):
    lease_seconds: Amount = 120


class About(Struct):
    title: Short = ""
    description: Annotated[str, Meta(max_length=10_000)] = ""
    curator: Short = ""
    subjects: list[Short] = []
    rights: Annotated[str, Meta(max_length=10_000)] = ""
    listed: bool = False
    readers_export: bool = False


class Settings(Struct):
    contact: str = ""
    about: About = field(default_factory=About)
    seeds: Seeds = field(default_factory=Seeds)
    politeness: Politeness = field(default_factory=Politeness)
    network: Network = field(default_factory=Network)
    web: Web = field(default_factory=Web)
    discover: Discover = field(default_factory=Discover)
    history: History = field(default_factory=History)
    limits: Limits = field(default_factory=Limits)
    budget: Budget = field(default_factory=Budget)
    scope: Scope = field(default_factory=Scope)
    warc: Warc = field(default_factory=Warc)
    streams: Streams = field(default_factory=Streams)
    schedule: Schedule = field(default_factory=Schedule)
    heritrix: Heritrix = field(default_factory=Heritrix)
    workers: Workers = field(default_factory=Workers)


def is_live(key: str) -> bool:
    """Whether a running harvest takes up a change to it."""
    return _LIVE.fullmatch(key) is not None


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Schema:
    """The core's keys together with those of the plugins."""

    def __init__(self, sections: Mapping[str, type[Struct]]) -> None:
        self._sections = sections
        self.types: dict[str, Any] = {}
        for top in msgspec.structs.fields(Settings):
            self._add(top.name, top.type)
        for name, options in sections.items():
            self._add(name, options)

    def _add(self, key: str, kind: Any) -> None:
        if isinstance(kind, type) and issubclass(kind, Struct):
            self.types |= {f"{key}.{inner.name}": inner.type for inner in msgspec.structs.fields(kind)}
        else:
            self.types[key] = kind

    def check(self, key: str, value: Any) -> Any:
        """The value as its key's type. Raises ValueError with the cause."""
        if key not in self.types:
            nearest = difflib.get_close_matches(key, self.types, n=1, cutoff=0)[0]
            raise ValueError(f"unknown setting {key}; the nearest is {nearest}")
        try:
            checked = msgspec.convert(value, self.types[key], strict=False)
        except msgspec.ValidationError as error:
            choices = getattr(msgspec.inspect.type_info(self.types[key]), "values", None)
            cause = f"choose {' or '.join(choices)}" if choices else error
            raise ValueError(f"{key} cannot be {value!r}: {cause}") from None
        is_count_or_money = isinstance(checked, int) or key.startswith("budget.")
        if is_count_or_money and isinstance(value, str) and _THOUSANDS.fullmatch(value):
            raise ValueError(f"{key} cannot be {value!r}: write {value.replace('.', '')} or {checked:g}")
        return checked

    def assignment(self, text: str) -> tuple[str, Any]:
        """Read KEY=VALUE. The value `none` restores the default."""
        key, equals, value = (part.strip() for part in text.partition("="))
        try:
            if not equals:
                raise ValueError("write KEY=VALUE")
            if value.lower() == "none" and key in self.types:
                return key, None
            if getattr(self.types.get(key), "__origin__", None) is not list:
                return key, self.check(key, value)
            if value.startswith("["):
                return key, self.check(key, tomllib.loads(f"value = {value}")["value"])
            # Prefixes and patterns hold commas of their own.
            items = [value] if re.search(r"[({]", value) else value.split(",")
            return key, self.check(key, [item.strip() for item in items if item.strip()])
        except ValueError as error:
            raise InputError(redacted(f"--set {text}: {error}")) from None

    def build(self, values: Mapping[str, Any]) -> tuple[Settings, dict[str, Struct]]:
        """The core's settings and each plugin's options, from checked values."""
        nested: dict[str, Any] = {}
        for key, value in values.items():
            section, _, name = key.rpartition(".")
            (nested.setdefault(section, {}) if section else nested)[name] = value
        try:
            options = {name: msgspec.convert(nested.get(name, {}), kind) for name, kind in self._sections.items()}
            return msgspec.convert(nested, Settings), options
        except msgspec.ValidationError as error:
            raise InputError(f"settings: {error}".replace("`$.", "`")) from None
