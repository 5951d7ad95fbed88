"""Takes a subject's names and addresses out of what we ourselves have written: logs, records and provenance."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from socialcrawl.collection.erased import NAME, URL
from socialcrawl.collection.subjects import handle_key
from socialcrawl.config.guard import PluginFault
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.erasure.plan import Plan
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.platform import Query
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.target import WEB
from socialcrawl.util import urls

_URL = re.compile(r"https?://[^\s\"<>]+")
_MOVED_TO = re.compile(r"(?<=has moved to @)[\w.@-]*\w")
_KINDS = {AccountKey: ("account", "timeline", "followers"), PostKey: ("post", "media", "video")}
_OWN_SETTINGS = "settings"  # the curator's, which a harvest goes by
_QUERY = "query"  # of an export
_LISTS = ("seeds", "gaps", "suggested", "urls", "accounts", "mentions")  # that lose the items about it
_ABOUT = ("subject", "seed", "ref", "post", "target", "example", "value")  # say what such an item is about


class Scrubber:
    def __init__(self, plan: Plan, plugins: Plugins) -> None:
        self._erased, self._plugins = plan.erased, plugins
        names, self._may_name = plan.names, plan.may_be_named_in
        self._platforms = {key.platform for key in names}
        platforms, kinds = "|".join(map(re.escape, self._platforms)) or "(?!)", "|".join(sum(_KINDS.values(), ()))
        # Seeds and keys as text, such as `x timeline anna` and `x 123`. crawl.log writes their spaces as %20.
        self._key = re.compile(
            rf"(?<![\w./-])({platforms})( |%20)(?:({kinds})\2)?([^\s\"<>,;()]+?)(?=%20|[.:]?(?:[\s\"<>,;()]|$))"
        )
        self._own_paths: set[str] = set()
        self._parameters: dict[str, set[tuple[str, str]]] = defaultdict(set)  # by host and path
        for key in names:
            for url, other in self._calls_for(key):
                self._note_call(url, other)
        self._url = lru_cache(100_000)(self._scrub_url)

    def _calls_for(self, key: PostKey | AccountKey) -> Iterator[tuple[str, str]]:
        """Each beside the same call for another name of its shape."""
        platform = self._plugins.platforms.get(key.platform)
        names = key.id, re.sub(r"[^\W_A-Z]", _another_character, key.id)
        for kind in (kind for kind in _KINDS[type(key)] if platform and kind in platform.endpoints):
            for start in ("", "id:") if kind == "account" else ("",):
                with suppress(PluginFault):  # not every name of it is one that this call takes
                    assert platform is not None
                    own, other = (platform.request(Query(kind, (start + name,))).url for name in names)
                    yield own, other

    def _note_call(self, url: str, other: str) -> None:
        """Learns where a call has the name. The same word may also be a part of every call, or stand for a hashtag."""
        parts, others = urlsplit(url), urlsplit(other)
        if parts.path != others.path:
            self._own_paths.add(_place(url))
        self._parameters[_place(url)] |= _values_in(parts.query) - _values_in(others.query)

    def call(self, url: str) -> str:
        """The URL of an API call. Its host stays, since plugins read the reply by that."""
        place, (start, mark, query) = _place(url), url.partition("?")
        if place in self._own_paths:
            return f"{urls.origin(url)}/{NAME}"
        if not (named := self._parameters.get(place)):
            return url
        pairs = (pair.partition("=") for pair in query.split("&"))
        return start + mark + "&".join(
            name + equals + ",".join(NAME if (name, unquote(each).lower()) in named else each for each in values.split(","))
            for name, equals, values in pairs
        )  # fmt: skip

    def _is_erased(self, text: str) -> bool:
        if (url := urls.clean(text)) is None:
            return False
        with suppress(ValueError):
            if self._platforms and (ref := self._plugins.recognise(url)) and self._erased.has_ref(ref):
                return True
        return self._erased.has_url(url) or self._erased.has_url(url.partition("#")[0])

    def _scrub_url(self, text: str) -> str:
        """What follows it in a sentence may have been taken along."""
        for url in dict.fromkeys((text, text.rstrip(".,;:)'"))):
            if self._is_erased(html.unescape(url) if "&amp;" in url else url):
                return URL + text[len(url) :]
        return self.call(text) if urls.clean(text) and text.count("/") > 2 else text

    def _scrub_key(self, found: re.Match[str]) -> str:
        platform, kind, name = found[1], found[3], unquote(found[4])
        if kind:
            is_erased = self._erased.has_ref(Ref(platform, kind, name))
        elif name.startswith("@"):
            is_erased = self._erased.has_account(platform, name[1:])
        else:
            is_erased = self._has_key(platform, name)
        return found[0].removesuffix(found[4]) + NAME if is_erased else found[0]

    def _scrub_handle(self, found: re.Match[str]) -> str:
        return NAME if any(self._erased.has_account(platform, found[0]) for platform in self._platforms) else found[0]

    def _has_key(self, platform: str, id: str) -> bool:
        return PostKey(platform, id) in self._erased or AccountKey(platform, id) in self._erased

    def text(self, text: str) -> str:
        text = _MOVED_TO.sub(self._scrub_handle, self._key.sub(self._scrub_key, text))
        return _URL.sub(lambda found: self._url(found[0]), text) if "://" in text else text

    def names_it(self, text: str) -> bool:
        """Also by the source of a post, which a view gives without its scheme."""
        sources = (f"https://{source}" for source in re.findall(r"<dd><bdi>([^<]+)</bdi>\. ", text))
        return self.text(text) != text or any(_place(source) in self._own_paths for source in sources)

    def is_host(self, word: str) -> bool:
        """One that was erased with all that it has."""
        url = urls.clean(f"http://{word}/{NAME}") if "." in word and "/" not in word else None
        return url is not None and self._erased.covers(url)

    def json(self, value: Any, key: str = "") -> Any:
        if key == _OWN_SETTINGS:
            return value
        if isinstance(value, str):
            return NAME if key == _QUERY and self._may_name(value.encode()) else self.text(value)
        if isinstance(value, dict):
            return self._object(value, key)
        if not isinstance(value, list):
            return value
        if len(value) == 2 and isinstance(value[0], str) and value[0] in self._platforms and self._has_key(*value):
            return [value[0], NAME]
        return [self.json(item) for item in value if not (key in _LISTS and self.is_about_it(item))]

    def _object(self, value: dict[str, Any], key: str) -> dict[str, Any]:
        kept = (name for name in value if self.text(name) == name and not (key == "hosts" and self.is_host(name)))
        new = {name: self.json(value[name], name) for name in kept}
        if value.keys() == {"platform", "kind", "value"} and self._erased.has_ref(Ref(**value)):
            new["value"] = URL if value["platform"] == WEB else NAME
        if isinstance(ref := value.get("ref"), dict):  # a target
            for name in ("account", "by"):
                if self._erased.has_account(ref.get("platform", ""), value.get(name, "")):
                    new[name] = NAME
            if new.get("account") == NAME or new.get("by") == NAME:
                new["ref"] = ref | {"value": NAME}
        return new

    def is_about_it(self, item: Any) -> bool:
        if isinstance(item, str):
            handles = (handle_key(platform, item.removeprefix("@")) for platform in self._platforms)
            return self.text(item) != item or any(self._erased.has_account(key.platform, key.id[1:]) for key in handles)
        if not isinstance(item, dict):
            return False
        new = self.json(item)
        return any(new.get(name) != item[name] for name in _ABOUT if name in item)


def _values_in(query: str) -> set[tuple[str, str]]:
    pairs = (pair.partition("=") for pair in query.split("&"))
    return {(name, unquote(value).lower()) for name, _, values in pairs for value in values.split(",")}


def _another_character(found: re.Match[str]) -> str:
    return next(each for each in ("12" if found[0].isdecimal() else "ab") if each != found[0])


def _place(url: str) -> str:
    return unquote(url.partition("://")[2].partition("?")[0]).lower()
