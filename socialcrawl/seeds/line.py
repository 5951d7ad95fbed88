"""Reads one seed as people write it."""

import re

from socialcrawl.config.guarded_platform import GuardedPlatform
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.text import is_readable
from socialcrawl.schema.target import WEB
from socialcrawl.util import urls
from socialcrawl.util.errors import InputError

MAX_SEED = 8192
_SCHEME = re.compile(r"(?i)(?:https?[:;]?/+|https?:(?=\w))*(https?)[:;]/*(?=[^/])|(https?)//")
_OTHER_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+-]+:(?!\d+(/|$))")
_NUMBERED = re.compile(r"(post|id):(\d+)")
_RUINED_ID = re.compile(r"\d[.,]\d+[eE]\+?\d+")
_HOST = re.compile(r"\[.+\]|localhost|[\w-]+(\.[\w-]+)*\.([a-z][\w-]+|\d+)\.?")
_SYNONYMS = {"tag": "hashtag", "text": "search", "starter-pack": "starterpack", "bbox": "box"}
_SYNONYMS |= dict.fromkeys(("account", "blog", "profile", "user"), "timeline")
# Copying text brings these along.
_INVISIBLE = " \t\u00a0\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u2066\u2067\u2068\u2069\ufeff"
_PADDING = _INVISIBLE + "\"'“”„‘’«»<>"


def trimmed(text: str) -> str:
    return text.strip().strip(_PADDING)


class SeedReader:
    def __init__(self, plugins: Plugins) -> None:
        self._plugins = plugins
        self.platforms = {
            name: platform for platform in plugins.seedable.values() for name in (platform.name, *platform.also_called)
        }
        name = plugins.settings.seeds.platform.lower()
        if name and name not in self.platforms:
            raise InputError(f"unknown platform {name}; choose from {', '.join(plugins.seedable)}")
        self.default = self.platforms.get(name)

    def read(self, text: str, platform: GuardedPlatform | None = None) -> tuple[Ref, str]:
        """The seed, and the URL if it was written as one. Raises ValueError with the cause."""
        if len(text) > MAX_SEED:
            raise ValueError(f"longer than {MAX_SEED} characters")
        words = text.split(None, 2)
        if len(words) == 3 and words[:2] == [WEB, "page"] and is_readable(words[2]) and (url := urls.clean(words[2])):
            return Ref(WEB, "page", url), ""
        if len(words) > 1 and (named := self.platforms.get(words[0].lower())):
            return self._spelled_out(named, words), ""
        text = trimmed(text)
        if text.startswith("@"):
            text = "@" + text[1:].lstrip()
        _refuse_unreadable(text)
        page, _, query = text.partition("?")
        if " and " in query and "://" not in query and page.startswith("http") and " " not in page:
            # Some databases write each & as a word. An account's URL is plain all the same.
            found = self._url(f"{page}?{query.replace(' ', '')}")
            if found[0].kind == "timeline":
                return found
        if " " in text:
            raise ValueError("more than one word; write a URL, a handle, or PLATFORM KIND VALUE")
        _refuse_ruined(text)
        platform = platform or self.default
        if numbered := _NUMBERED.fullmatch(text):
            kind, value = ("post", numbered[2]) if numbered[1] == "post" else ("timeline", text)
            return (platform or self._bare_platform()).seed(kind, value), ""
        if "/" not in text and (ref := self._name(text, platform)):
            return ref, ""
        return self._url(text)

    def _bare_platform(self) -> GuardedPlatform:
        if self._plugins.default_platform is None:
            raise ValueError("name its platform with --platform")
        return self._plugins.default_platform

    def _spelled_out(self, platform: GuardedPlatform, words: list[str]) -> Ref:
        kind = words[1].lower()
        kind = _SYNONYMS.get(kind, kind)
        kinds = [name for name, endpoint in platform.endpoints.items() if endpoint.seed]
        tag = kind == "hashtag" or (kind == "search" and kind not in kinds)
        if kind not in kinds and not tag:
            raise ValueError(f"{platform.name} has no kind {words[1]!r}; choose from {', '.join(kinds)}")
        value = " ".join(words[2].split()).strip(_INVISIBLE) if len(words) > 2 else ""
        if not value:
            raise ValueError(f"nothing readable follows `{platform.name} {kind}`")
        _refuse_unreadable(value)
        _refuse_ruined(value)
        return platform.hashtag(value) if tag else platform.seed(kind, value)

    def _name(self, text: str, platform: GuardedPlatform | None) -> Ref | None:
        dotted = "." in text or ":" in text
        if platform and (text.startswith("@") or not text.lower().startswith(("www.", "http"))):
            try:
                return platform.recognise(text) or platform.seed("timeline", text.removeprefix("@"))
            except ValueError:
                if not dotted:
                    raise
        ref = self._plugins.recognise(text)
        if ref is None and "@" in text[1:]:
            raise ValueError("an e-mail address, or an account that lacks its leading @")
        if ref is None and (text.startswith("@") or not dotted):
            raise ValueError("neither a URL nor a handle of a known platform; --platform names the platform of handles")
        return ref

    def _url(self, text: str) -> tuple[Ref, str]:
        if not text.startswith(("https://", "http://")) or "http" in text[7:12]:
            if scheme := _SCHEME.match(text):
                text = f"{scheme[1] or scheme[2]}://{text[scheme.end() :]}"
            elif _OTHER_SCHEME.match(text):
                if ref := self._plugins.recognise(text):
                    return ref, ""
                raise ValueError("only http and https URLs can be crawled")
            else:
                text = "http://" + text.lstrip("/")
        url = urls.clean(text)
        if url is None or not _HOST.fullmatch(urls.host(url)):
            raise ValueError("not a URL: it has no usable host name")
        fragment = "" if "#" in url else "".join(text.partition("#")[1:])
        ref = self._plugins.recognise(url + fragment)
        return (ref, url) if ref else (Ref(WEB, "page", url), "")


def _refuse_unreadable(value: str) -> None:
    if not is_readable(value):
        raise ValueError("it holds a tab, a line break or another control character")


def _refuse_ruined(value: str) -> None:
    if _RUINED_ID.fullmatch(value):
        raise ValueError("an id that a spreadsheet has rounded; fetch it again and format the column as text")
