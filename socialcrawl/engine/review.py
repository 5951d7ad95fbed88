"""Follows one response's items through the operator's components, and works out what those changed."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from socialcrawl.catalog.extract import outlinks
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.guard import checked, copied
from socialcrawl.config.page_check import checked_account, checked_link, checked_post
from socialcrawl.config.plugins import Plugins
from socialcrawl.engine.items import CaptureItem
from socialcrawl.plugin.model import Account, Link, Page, Post
from socialcrawl.plugin.platform import MALFORMED
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.capture import UNEDITED, Capture, Edits
from socialcrawl.schema.keys import AccountKey

Found = Post | Account | Link
Name = tuple[type, str]


def found_in(capture: Capture, withdrawals: Withdrawals) -> Iterator[Found]:
    """What is withdrawn or not public is no item, as it is in no export."""
    links, platform = capture.links, capture.job.target.platform
    if page := capture.page:
        yield from (account for account in page.accounts if AccountKey(platform, account.id) not in withdrawals)
        posts = {post.id: post for post in (*page.context, *page.posts) if post.public}.values()
        shown = [post for post in posts if not withdrawals.hides_post(platform, post)]
        yield from shown
        links = links if len(shown) == len(posts) else outlinks(Page(shown))
    yield from (link for link in links if link.url not in withdrawals.urls)


def name_of(item: Any) -> Name | None:
    if isinstance(item, CaptureItem):
        return CaptureItem, ""
    for kind in (Post, Account, Link):
        if isinstance(item, kind):
            return kind, str(item.url if isinstance(item, Link) else item.id)
    return None


class Review:
    def __init__(self, capture: Capture, withdrawals: Withdrawals, filtered: Verdict) -> None:
        """`filtered` is the verdict on what never comes out of the spider middleware."""
        self._filtered = filtered
        self._withdrawals = withdrawals
        self._capture = capture
        self._found = {name_of(item): item for item in found_in(capture, withdrawals)}
        self._passed: set[Name | None] = set()  # the spider middleware
        self._arrived: dict[Name | None, Any] = {}
        self._dropped: dict[Name | None, Verdict] = {}
        self.interrupted = False  # a spider middleware raised, so what did not pass was not dropped

    def copies(self, capture: Capture) -> Iterator[Found]:
        """Components may change an item in place."""
        return (copied(item) if isinstance(item, Post) else copy(item) for item in found_in(capture, self._withdrawals))

    def passed(self, item: Any) -> None:
        self._passed.add(name_of(item))

    def arrived(self, item: Any) -> None:
        self._arrived[name_of(item)] = item

    def dropped(self, name: Name | None, verdict: Verdict) -> None:
        self._dropped[name] = verdict

    def _refusal(self, name: Name | None) -> Verdict | None:
        if name in self._arrived:
            return None
        if name in self._dropped:
            return self._dropped[name]
        return None if name in self._passed or self.interrupted else self._filtered

    def capture_refusal(self) -> Verdict | None:
        return self._refusal((CaptureItem, ""))

    def edits(self, plugins: Plugins) -> Edits | None:
        edits = Edits()
        dropped: dict[type, dict[str, Verdict]] = {
            Post: edits.dropped_posts,
            Account: edits.dropped_accounts,
            Link: edits.dropped_links,
        }
        for name in self._found:
            if name and (verdict := self._refusal(name)):
                dropped[name[0]][name[1]] = verdict
        for name, item in self._arrived.items():
            if isinstance(item, Found) and item != self._found.get(name):
                try:
                    self._add(edits, item, plugins)
                except MALFORMED as error:  # it stays as the extractor found it
                    message = plugins.faults.describe(
                        "a Scrapy component", "an item", error, self._capture.exchange.url
                    )
                    plugins.faults.pass_over("a Scrapy component", "an item", message)
        return edits if edits != UNEDITED else None

    def _add(self, edits: Edits, item: Found, plugins: Plugins) -> None:
        if isinstance(item, Link):
            edits.links += filter(None, [checked_link(checked(item, Link), self._capture.exchange.url)])
        elif self._capture.page is None:
            raise TypeError("posts and accounts can be added only to an API's reply")
        elif isinstance(item, Account):
            edits.accounts.append(checked_account(item))
        else:
            post = checked_post(item)
            post.needs = [*map(plugins.platforms[self._capture.job.target.platform].own_ref, post.needs)]
            edits.posts.append(post)
