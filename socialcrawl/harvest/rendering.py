"""Decides whether a page that has been fetched is also run in the browser, and notes on it what came of that."""

import gc
import html
import re

from socialcrawl.browser.messages import EMPTY_CHARACTERS, PageFailed, Rendered, Unusable
from socialcrawl.browser.pool import Browser
from socialcrawl.catalog.extract import extract, prose_of
from socialcrawl.config.guard import checked
from socialcrawl.harvest.page_client import PageClient
from socialcrawl.harvest.page_requests import PageRequests, SharedFiles
from socialcrawl.harvest.sampling import Lessons, words_of
from socialcrawl.harvest.session import Session
from socialcrawl.plugin.behaviour import Behaviour
from socialcrawl.plugin.model import Link
from socialcrawl.plugin.processor import Record
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.rendering import NO_BROWSER, NOT_RENDERED, RENDERED, SCREENSHOT, TEXT, Rendering, Way
from socialcrawl.schema.target import Job, PageTarget
from socialcrawl.util import urls
from socialcrawl.util.memory import release_memory

SHELL_CHARACTERS = 200  # a page with scripts and less text is a shell
_PAGES = ("text/html", "application/xhtml+xml")
_ACTIVE = re.compile(rb"<(?:script(?![^>]{0,200}json)|i?frame\b)", re.IGNORECASE)
# An element that an application fills, with at most a word that it is loading.
_MOUNT_POINT = re.compile(
    rb"""<(?:main|app-root|div[^<>]{0,100}\sid=["']?(?:app|root|main|content|__next|__nuxt)(?=["'\s>]))[^<>]{0,300}>[^<>]{0,60}</"""
)
_MENU_CHARACTERS = 3000  # that a page with such an element may have, and be a shell all the same
_THIN_CHARACTERS = 100  # of content. With less, a shell may show no more than an error
_FEW_WORDS = 5
_RELEASE_EVERY = 25  # renders. Few objects hold much, so the collector would come too seldom
_ARTICLE_CHARACTERS = 400
_PARAGRAPHS, _LINKS = 8, 15  # a page with so many is not read to see whether it is a shell


class Renderer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._plugins = session.plugins
        self._settings = session.plugins.settings.web
        self._browser = Browser(self._settings)
        self._lessons = Lessons()
        self._shared = SharedFiles()
        self._has_warned = False
        self._renders = 0

    async def close(self) -> None:
        await self._browser.close()

    async def consider(self, client: PageClient, job: Job, exchange: Exchange) -> None:
        target = job.target
        is_whole = exchange.status == 200 and not exchange.truncated and exchange.url == job.url
        if not (is_whole and isinstance(target, PageTarget) and (reply := exchange.reply()).media_type in _PAGES):
            return
        behaviours = self._behaviours(exchange.url)
        is_active = bool(behaviours or _ACTIVE.search(reply.body))
        is_shell = is_active and self._has_little_text(reply)
        way = self._way(target, is_active, is_shell, bool(behaviours) or urls.with_route(job.url) != job.url)
        if way in RENDERED:
            exchange.rendering = await self._render(client, job, exchange, way, is_shell, behaviours)
        elif is_shell and way is Way.UNUSABLE:
            exchange.rendering = self._without_browser(self._browser.problem)
        elif is_shell and way in (Way.NEVER, Way.LEARNED):
            exchange.rendering = Rendering(way, [], NOT_RENDERED, "it looks like a shell", minor=True)
        else:
            exchange.rendering = Rendering(way)

    def _behaviours(self, url: str) -> dict[str, str]:
        def script(plugin: Behaviour) -> str:
            return checked(plugin.script(url), str)

        scripts = ((each.name, each.call_or("", "script", script, subject=url)) for each in self._plugins.behaviours)
        return {name: script for name, script in scripts if script}

    def _has_little_text(self, reply: Reply) -> bool:
        if _has_as_many(reply.body, b"</p>", _PARAGRAPHS):
            return False
        if _MOUNT_POINT.search(reply.body):
            return len(prose_of(self._plugins, reply)[0]) < _MENU_CHARACTERS
        return (
            not _has_as_many(reply.body, b"</a>", _LINKS) and len(prose_of(self._plugins, reply)[0]) < SHELL_CHARACTERS
        )

    def _way(self, target: PageTarget, is_active: bool, is_shell: bool, is_asked_for: bool) -> Way:
        site, trail, is_always = urls.site(target.url), target.trail, self._settings.browser == "always"
        is_part = trail.hops.rstrip("R").endswith(("E", "X"))
        if is_part and not (is_shell and not target.guessed and site == urls.site(urls.clean(trail.via) or target.url)):
            return Way.EMBEDDED
        if any(urls.within(site, host) for host in self._plugins.login_hosts):
            return Way.LOGIN
        if not (is_active or is_always):
            return Way.SCRIPTLESS
        if self._settings.browser == "never" or not self._settings.embed_hops:
            return Way.NEVER
        if self._browser.problem:
            return Way.UNUSABLE
        return Way.ALWAYS if is_always else Way.SITE if is_asked_for else self._lessons.of(site, is_shell).way(is_shell)

    def _without_browser(self, problem: str) -> Rendering:
        if not self._has_warned:
            self._has_warned = True
            self._session.say(f"Pages that are built by scripts are kept only as they are served: {problem}")
        return Rendering(Way.UNUSABLE, [], NO_BROWSER, problem)

    async def _render(
        self, client: PageClient, job: Job, exchange: Exchange, way: Way, is_shell: bool, behaviours: dict[str, str]
    ) -> Rendering:
        requests, lesson = PageRequests(client, exchange, self._shared), self._lessons.of(urls.site(job.url), is_shell)
        is_wanted = is_shell or way is not Way.SAMPLE
        self._renders += 1
        if not self._renders % _RELEASE_EVERY:
            gc.collect()
            release_memory()
        try:
            rendered = await self._browser.render(
                urls.with_route(job.url), requests.serve, await client.cookies(), behaviours
            )
        except Unusable as error:
            return self._without_browser(str(error)) if is_wanted else Rendering(Way.UNUSABLE)
        except PageFailed as error:
            lesson.learn(set(), ())
            return Rendering(Way.FAILED, [*requests.links.values()], NOT_RENDERED, str(error), minor=not is_wanted)
        plain = {link.url for link in extract(self._plugins, job, exchange).links}
        # A page that has text of its own gains nothing by words that are anywhere in its source.
        reply = exchange.reply()
        served = words_of(prose_of(self._plugins, reply)[0] if is_shell else html.unescape(reply.text))
        lesson.learn(words_of(rendered.content) - served, _clean(rendered.media) - plain)
        exchange.prose = rendered.content if len(rendered.content) > _ARTICLE_CHARACTERS else rendered.text
        exchange.rendered = [
            Record(TEXT, "text/plain; charset=utf-8", rendered.text.encode()),
            Record(SCREENSHOT, "image/png", rendered.screenshot),
        ]
        is_thin = is_shell and len(rendered.content) < _THIN_CHARACTERS
        onward = _clean(rendered.navigations[:1]) - {job.url}
        links = [Link(url, "R" if is_thin else "L", "browser") for url in onward]
        links += (Link(url, "L", "browser") for url in sorted(_clean(rendered.links) - plain - onward))
        detail, is_minor = _shortfall(rendered, requests, is_shell)
        return Rendering(way, [*links, *requests.links.values()], detail and NOT_RENDERED, detail, is_minor)


def _has_as_many(body: bytes, tag: bytes, count: int) -> bool:
    """Unlike `bytes.count`, it stops there. It starts at the end, as a page begins with its scripts and styles."""
    place = len(body)
    return all((place := body.rfind(tag, 0, place)) >= 0 for _ in range(count))


def _shortfall(rendered: Rendered, requests: PageRequests, is_shell: bool) -> tuple[str, bool]:
    """Why the page may not be whole, and whether that is minor. Any page lacks some stranger's script."""
    is_thin = is_shell and len(rendered.content) < _THIN_CHARACTERS
    lacks = sorted(requests.lacks.values(), key=lambda lack: (not lack.is_own, lack.is_refusal, not lack.is_data))
    for name, cause in rendered.failed_behaviours.items():
        return f"the behaviour {name} failed: {cause}", False
    for lack in lacks:
        is_needed = (
            lack.is_own or not (rendered.is_drawn or requests.has_data) or len(rendered.content) < EMPTY_CHARACTERS
        )
        if (is_thin and is_needed) or (lack.is_own and not lack.is_refusal):
            return f"it could not get all that it needs: {lack.problem}", not (is_thin or (is_shell and lack.is_data))
    if is_thin and rendered.has_socket:
        return "it shows little, and asks for a WebSocket, which is not captured", False
    has_loaded = rendered.is_drawn or (requests.has_data and len(words_of(rendered.text)) > _FEW_WORDS)
    if is_shell and len(rendered.content) < EMPTY_CHARACTERS and not has_loaded:
        return "it stays all but empty in the browser", False
    return rendered.cut_short, bool(rendered.cut_short) and not is_thin


def _clean(found: list[str]) -> set[str]:
    return set(filter(None, map(urls.clean, found)))
