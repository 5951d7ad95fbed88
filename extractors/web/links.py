"""Gathers the links of one reply: from its headers, its markup and its scripts."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

import frostwork
from frostwork.encoding import decode

from socialcrawl.plugin import Link, Reply, resolve

from . import attributes, headers, scripts
from .attributes import srcset_urls
from .css import css_urls
from .guesses import guessed_urls, is_file, likely_url, limited
from .queries import with_query_in

AT_ONCE = 5  # seconds; a page that stays longer is there to be read
_MAX_NESTING = 3  # of srcdoc
_SOURCES = ("src", "poster", "background", "data-src", "data-lazy-src", "data-original")
_NOFOLLOW = re.compile(r"(?i)\b(nofollow|none)\b")


def _attribute(name: str, *elements: str) -> str:
    return ", ".join(f"{element}::attr({name})" for element in elements)


def compiled(queries: dict[str, str]) -> frostwork.Page:
    page = frostwork.Page()
    for name, query in queries.items():
        page.field_all(name, query)
    return page


# By the context that the metadata record shows. One pass and no tree, so deep markup costs no more than flat.
_EMBEDS = {
    **{f"*/@{name}": _attribute(name, f"[{name}]") for name in _SOURCES},
    "object/@data": _attribute("data", "object"),
    "svg/@href": _attribute("href", "image", "use"),
    "svg/@xlink:href": _attribute(r"xlink\:href", "image", "use"),
    "meta/@content": _attribute("content", 'meta[property="og:image"]', 'meta[name="twitter:image"]'),
}
_SETS = {"*/@srcset": _attribute("srcset", "[srcset]"), "*/@imagesrcset": _attribute("imagesrcset", "link")}
_REFRESH = "meta[http-equiv=refresh i]"
_QUERIES = {
    **_EMBEDS,
    **_SETS,
    "styles": _attribute("style", '[style*="url(" i]'),
    "sheets": "style::text",
    "anchors": _attribute("href", "a", "area"),
    "unrelated": _attribute("href", "link:not([rel])"),
    # These two run in step.
    "related": _attribute("href", "link[rel][href]"),
    "rels": _attribute("rel", "link[rel][href]"),
    "base": _attribute("href", "base"),
    "refresh": _attribute("content", _REFRESH),
    "robots": _attribute("content", "meta[name=robots i]"),
    "fragment": _attribute("content", "meta[name=fragment i]"),
    "srcdoc": _attribute("srcdoc", "iframe"),
    "parameters": _attribute("value", "param"),
    "scripts": "script::text",
    "maps": "script[type=importmap i]::text",
}
_PAGE = compiled(_QUERIES)
# Few pages need these, so they have a pass of their own.
_ACTIVE = compiled(
    {
        "idle refresh": _attribute("content", f"noscript {_REFRESH}", f"template {_REFRESH}"),
        "code": 'script:not([type])::text, script[type=""]::text, script[type*=script i]::text, script[type=module i]::text',
        "idle code": "noscript script::text, template script::text, script[src]::text, script[nomodule]::text",
    }
)


class Links:
    def __init__(self, url: str, guessing: bool) -> None:
        self._url = url
        self._guessing = guessing
        self._nofollow = False
        # By href, since pages repeat their links and resolving is the dear part. Embeds and redirects win over links.
        self._links: dict[str, tuple[str, str]] = {}
        self._found: dict[str, tuple[str, str]] = {}
        self._guesses: dict[str, str] = {}

    def all(self) -> list[Link]:
        found = self._links | self._found
        links = [Link(href, hop, context, self._nofollow) for href, (hop, context) in found.items()]
        site = self._url[: self._url.find("/", 8)]
        guesses = {}
        for href, context in self._guesses.items():
            if (url := resolve(self._url, href)) and url != self._url:
                known = found.get(href) or found.get(url) or found.get(url.removeprefix(site))
                if not known or (known[0] == "L" and is_file(url)):
                    guesses[url] = context
        return links + [Link(url, "X", guesses[url], self._nofollow) for url in limited(guesses, site)]

    def _add(self, hrefs: Iterable[str], hop: str, context: str, base: str = "", encoding: str = "UTF-8") -> None:
        hrefs = [href for href in hrefs if href and (href[0] != "#" or href.startswith("#!"))]
        if not hrefs:
            return
        if encoding != "UTF-8":
            hrefs = [with_query_in(encoding, href) for href in hrefs]
        if base:
            hrefs = [url for href in hrefs if (url := resolve(base, href))]
        if hop == "X":
            self._guesses |= dict.fromkeys(hrefs, context)
        elif hop == "L":
            self._links |= dict.fromkeys(hrefs, (hop, context))
        else:
            self._found |= dict.fromkeys(hrefs, (hop, context))

    def _leave(self, href: str, at_once: bool, context: str, base: str = "", encoding: str = "UTF-8") -> None:
        """A page with a redirect is stored whatever it says, so only one that no reader stays on may count as that."""
        url = href and resolve(base or self._url, with_query_in(encoding, href))
        if url and url != self._url:
            self._add([url], "R" if at_once else "X", context)

    def read_headers(self, reply: Reply) -> None:
        """Like Chromium, it reads their bytes as Latin-1 whatever the page is in."""
        for url, parameters in headers.link_header(reply.headers.get("link", "")):
            if hop := headers.hop_of(parameters.get("rel", "")):
                self._add([url, *srcset_urls(parameters.get("imagesrcset", ""))], hop, "Link:")
        if refresh := headers.refresh(reply.headers.get("refresh", "")):
            self._leave(refresh[1], refresh[0] <= AT_ONCE, "Refresh:")

    def read_script(self, reply: Reply) -> None:
        """Modules are relative to the script. Other URLs are relative to the page that runs it."""
        text = reply.text
        modules = dict(scripts.imports(text, {}))
        self._add(modules.values(), "E", "import")
        if not self._guessing:
            return
        urls = [url for url, _ in scripts.destinations(text)]
        urls += (url for url in guessed_urls(text) if url not in modules)
        self._add(urls, "X", "=JS_MISC", reply.via)
        if reply.via:  # as in `new URL("./a.png", import.meta.url)`
            self._add((url for url in urls if url.startswith(".")), "X", "=JS_MISC")

    def read_json(self, reply: Reply) -> None:
        self._add(guessed_urls(reply.text) if self._guessing else (), "X", "=JS_MISC")

    def read_page(self, reply: Reply) -> None:
        markup = reply.body if reply.encoding == "UTF-8" else reply.text.encode()
        self._read_markup(markup, reply.encoding, "", 0)
        if reply.encoding == "UTF-8" and not reply.declared_encoding:
            raw = [href for href, (hop, _) in self._found.items() if hop == "E" and not href.isascii()]
            # Chromium does not detect UTF-8, so a replay asks for these.
            misread = (decode(href.encode(), "windows-1252") for href in raw[:100] if href.encode() in markup)
            self._add(misread, "X", "=EMBED_MISC", encoding="windows-1252")

    def _read_markup(self, markup: bytes, encoding: str, base: str, depth: int) -> None:
        page = _PAGE.extract(markup, "UTF-8").to_dict()
        for href in page["base"][:1]:
            base = resolve(base or self._url, with_query_in(encoding, href)) or base

        def add(hrefs: Iterable[str], hop: str, context: str) -> None:
            self._add(hrefs, hop, context, base, encoding)

        related = [(href, headers.hop_of(rel)) for href, rel in zip(page["related"], page["rels"], strict=True)]
        page["anchors"] = list(dict.fromkeys(page["anchors"]))
        add(page["anchors"], "L", "a/@href")
        add(page["unrelated"], "L", "link/@href")
        for kind in "LE":
            add((href for href, hop in related if hop == kind), kind, "link/@href")
        for context in filter(page.get, _EMBEDS):
            add(page[context], "E", context)
        for context in filter(page.get, _SETS):
            add((url for value in dict.fromkeys(page[context]) for url in srcset_urls(value)), "E", context)
        self._add((url for sheet in page["sheets"] for url in css_urls(sheet, encoding)), "E", "style", base)
        # Chromium sends these queries in UTF-8.
        self._add((url for style in dict.fromkeys(page["styles"]) for url in css_urls(style)), "E", "style", base)
        data = list(attributes.data_urls(markup))
        add((url for url, certain in data if certain), "E", "*/@data-*")
        add((url for url, certain in data if not certain), "X", "*/@data-*")
        add(filter(None, map(likely_url, page["parameters"])), "X", "param/@value")
        self._read_scripts(markup, page, encoding, base, framed=depth > 0)
        if depth < _MAX_NESTING:
            for document in page["srcdoc"]:
                self._read_markup(document.encode(), "UTF-8", base, depth + 1)
        if depth == 0:
            self._nofollow = bool(_NOFOLLOW.search(" ".join(page["robots"])))
            if "!" in page["fragment"] and "_escaped_fragment_" not in self._url:
                self._add([self._url + "#!"], "R", "meta/@content")

    def _read_scripts(self, markup: bytes, page: dict[str, list[str]], encoding: str, base: str, framed: bool) -> None:
        """And the refreshes, which like scripts have no effect within some elements."""
        entries = [entry for text in page["maps"] for entry in scripts.import_map(text)]
        mapped = dict(reversed(entries))
        texts = list(dict.fromkeys(page["scripts"]))
        modules = dict(module for text in texts if scripts.imports_in(text) for module in scripts.imports(text, mapped))
        self._add([*modules.values(), *(url for _, url in entries if not url.endswith("/"))], "E", "import", base)

        leaving = [(text, *destination) for text in texts for destination in scripts.destinations_in(text)]
        refreshes = Counter(page["refresh"])
        running: set[str] = set()
        if not framed and (refreshes or any(always for _, _, always in leaving)):
            active = _ACTIVE.extract(markup, "UTF-8").to_dict()
            running = {*active["code"]} - {*active["idle code"]} | {*refreshes - Counter(active["idle refresh"])}
        for value in refreshes:
            if refresh := headers.refresh(value):
                self._leave(refresh[1], refresh[0] <= AT_ONCE and value in running, "meta/@content", base, encoding)
        for text, url, always in leaving:
            self._leave(url, always and text in running, "location", base, encoding)

        if not self._guessing:
            return
        on_events = [
            unquote(href) for href in page["anchors"] if href[10:11] == ":" and href[:10].lower() == "javascript"
        ]
        on_events += attributes.handlers(markup)
        guesses = [url for code in on_events for url, _ in scripts.destinations(code)]
        guesses += scripts.guesses_in("\n".join(on_events))
        guesses += (url for text in texts if text not in page["maps"] for url in scripts.guesses_in(text))
        self._add((url for url in guesses if url not in modules), "X", "=JS_MISC", base, encoding)
