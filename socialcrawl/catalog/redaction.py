"""Takes what has been erased out of an API reply or a segment: before it is first written, and when `erase` finds it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace as replace_field
from typing import TypeVar

from msgspec.structs import replace

from socialcrawl.catalog.edits import apply_edits
from socialcrawl.catalog.extract import extract, read_message, read_redacted
from socialcrawl.collection.erased import NAME, Erased
from socialcrawl.config.guard import PluginFault
from socialcrawl.config.plugins import Plugins
from socialcrawl.fetch.wire import reframed
from socialcrawl.plugin.model import Page, Post
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import Body, Exchange, parse_head
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.remains import NOTE, NOTHING, Remains
from socialcrawl.schema.target import Job

T = TypeVar("T")
_CODING = re.compile(rb"(?im)^content-encoding:[^\n]*\n")


class _Found:
    """What is erased of some pages. Implements `socialcrawl.plugin.Erased`."""

    def __init__(self, erased: Erased, job: Job, pages: Iterable[Page]) -> None:
        self._erased, self._platform = erased, job.target.platform
        self._posts: set[str] = set()
        self._accounts = {target.value.removeprefix("id:") for target in job.calls if erased.has_target(target)}
        for page in pages:
            self._accounts.update(each.id for each in page.accounts if erased.takes_account(self._platform, each))
            for post in (*page.posts, *page.context):
                if erased.takes_post(self._platform, post):
                    self._posts.update(filter(None, (post.id, post.locator, *post.aliases)))

    def post(self, id: object) -> bool:
        return isinstance(id, str | int) and (str(id) in self._posts or self._erased.has_post(self._platform, str(id)))

    def account(self, id: object) -> bool:
        return isinstance(id, str) and (
            id.lower() in self._accounts or id in self._accounts or AccountKey(self._platform, id) in self._erased
        )

    def taken_from(self, page: Page) -> Page:
        """The page with stand-ins for those posts, and without the rest."""
        return replace(
            page,
            posts=[self._stand_in(post) if self.post(post.id) else post for post in page.posts],
            context=[post for post in page.context if not self.post(post.id)],
            accounts=[account for account in page.accounts if not self.account(account.id)],
            members=[NAME if self.account(id) else id for id in page.members],  # it still counts
            refs=[ref for ref in page.refs if not self._erased.has_ref(ref)],
            deleted=[name for name in page.deleted if not self.post(name)],
            missing={
                name: why
                for name, why in page.missing.items()
                if not (self.post(name) or self.account(name.removeprefix("id:")))
            },
        )

    def _stand_in(self, post: Post) -> Post:
        """It keeps a list's paging going, and counts among the replies to its parent."""
        parent = "" if self.post(post.reply_to) else post.reply_to
        stand_in = Post(f"{NAME}{post.position or ''}", "", NAME, NAME, position=post.position, public=False)
        return replace(stand_in, reply_to=parent, repost_of=post.repost_of and NAME)

    def is_in(self, page: Page) -> bool:
        """Not by what a page only names, which may come from the call and not from the reply."""
        shown = Page(page.posts, page.context, page.accounts, page.members)
        return self.taken_from(shown) != shown


def _less(wanted: list[T], read: list[T], name: Callable[[T], object] = lambda each: each) -> list[T]:
    there = set(map(name, read))
    return [each for each in wanted if name(each) not in there]


def _name(post: Post) -> tuple[str, str]:
    return post.id, post.locator


def _remains(wanted: Page, read: Page) -> Remains:
    there = set(map(_name, read.posts))
    places = [place for place, post in enumerate(wanted.posts) if _name(post) not in there]
    lost = replace(
        wanted,
        posts=[wanted.posts[place] for place in places],
        context=_less(wanted.context, read.context, _name),
        accounts=_less(wanted.accounts, read.accounts, lambda account: account.id),
        members=_less(wanted.members, read.members),
        refs=_less(wanted.refs, read.refs),
        daily={},
    )
    return Remains(lost, places)


class Redactor:
    def __init__(self, plugins: Plugins, erased: Erased, may_name: Callable[[bytes], bool] = lambda _: True) -> None:
        """`may_name` judges a body that no plugin can read."""
        self._plugins, self._erased, self._may_name = plugins, erased, may_name
        self.posts_taken: set[PostKey] = set()

    def _find(self, job: Job, pages: list[Page]) -> _Found:
        found = _Found(self._erased, job, pages)
        posts = (post for page in pages for post in (*page.posts, *page.context) if post.public)
        self.posts_taken.update(PostKey(job.target.platform, post.id) for post in posts if found.post(post.id))
        return found

    def redacted(self, job: Job, exchange: Exchange, as_job: Job | None = None) -> Exchange | None:
        """None if it holds nothing that is erased. `as_job` is the job that it will be read by from now on."""
        if job.is_web or not self._erased.concerns(job.target.platform):
            return None
        return self._of_segment(job, exchange) if job.is_segment else self._of_reply(job, exchange, as_job or job)

    def _by_plugin(self, job: Job, reply: Reply, found: _Found) -> bytes:
        """Empty if the plugin fails."""
        with suppress(PluginFault, ValueError, RecursionError):
            if job.importer:
                importer = self._plugins.importer(job.importer)
                return importer.call("erase", lambda plugin: bytes(plugin.erase(reply.body, found)), (ValueError,))
            return self._plugins.platforms[job.target.platform].erase(reply, found)
        return b""

    def _of_reply(self, job: Job, exchange: Exchange, as_job: Job) -> Exchange | None:
        reply, page = exchange.reply(), extract(self._plugins, job, exchange).page
        is_own = all(map(self._erased.has_target, job.calls))
        if page is None:  # it failed, so none of it is needed. An error names only what was asked for
            is_suspect = (is_own or exchange.status < 300) and reply.body not in (b"", NOTHING)
            return _with_body(exchange, NOTHING, []) if is_suspect and self._may_name(reply.body) else None
        found = self._find(job, [page])
        wanted = found.taken_from(page)
        body = self._by_plugin(job, reply, found) or NOTHING
        has_others = (
            wanted.context
            or wanted.accounts
            or set(wanted.members) - {NAME}
            or any(post.public for post in wanted.posts)
        )
        if is_own and not has_others and (wanted != page or self._may_name(reply.body)):
            body = NOTHING
        if body == reply.body and wanted == page:
            return None
        read = read_redacted(self._plugins, as_job, _with_body(exchange, body, []).reply())
        if found.is_in(read):
            body, read = NOTHING, Page()
        return _with_body(exchange, body, [_remains(wanted, read)])

    def _of_segment(self, job: Job, exchange: Exchange) -> Exchange | None:
        messages, pages = exchange.messages(), extract(self._plugins, job, exchange).pages
        found = self._find(job, pages)
        kept = [message and self._of_message(job, exchange, message, found) for message in messages]
        wanted = [found.taken_from(page) for page in pages]
        if kept == messages and wanted == pages:
            return None
        new = _with_body(exchange, b"".join(message + b"\n" for message in kept), [])
        for page in wanted:
            page.posts = [post for post in page.posts if not post.id.startswith(NAME)]
        new.remains = [_remains(*pair) for pair in zip(wanted, extract(self._plugins, job, new).pages, strict=True)]
        return new

    def _of_message(self, job: Job, exchange: Exchange, message: bytes, found: _Found) -> bytes:
        """One that goes leaves an empty line."""
        new = self._by_plugin(job, exchange.message_reply(message), found).replace(b"\n", b" ")
        page = read_message(self._plugins, job, new)
        if page.problems and not (page.posts or page.context):
            return message if new == message and not self._may_name(message) else b""
        return b"" if found.is_in(page) else new


def head_for(head: bytes, size: int, coding: str = "") -> bytes:
    """With the length and the coding of another payload."""
    head = _CODING.sub(b"", head).rstrip(b"\r\n")
    return reframed(head + f"\r\nContent-Encoding: {coding}".encode() if coding else head, size)


def _with_body(exchange: Exchange, body: bytes, remains: list[Remains]) -> Exchange:
    head = exchange.head and head_for(exchange.head, len(body))
    return replace_field(
        exchange,
        head=head,
        headers=parse_head(head)[1] if head else exchange.headers,
        body=Body(body),
        cached_reply=None,
        remains=remains,
        redacted=list(dict.fromkeys([*exchange.redacted, NOTE])),
        notes=list(dict.fromkeys([*exchange.notes, NOTE])),
    )


def redact_capture(plugins: Plugins, erased: Erased, capture: Capture) -> None:
    """One that is about to be written. What it cost and how long to wait stay as the whole reply has said."""
    if erased and capture.storable and (new := Redactor(plugins, erased).redacted(capture.job, capture.exchange)):
        capture.exchange = new
        if capture.all_pages:
            read = extract(plugins, capture.job, new)
            capture.page, capture.pages, capture.links = read.page, read.pages, read.links
            apply_edits(capture, capture.edits)
