"""Follows one response's items through the components, and works out what those changed."""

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
from socialcrawl.schema.capture import CUT_OFF, UNEDITED, Capture, Edits

Found = Post | Account | Link
Item = CaptureItem | Found
Name = tuple[type, str]


def items_of(capture: Capture, withdrawals: Withdrawals) -> list[Item]:
    """What is withdrawn or not public is no item, as it is in no export."""
    exchange, target, links = capture.exchange, capture.job.target, capture.links
    platform, trail = target.platform, target.trail
    items: list[Item] = [
        CaptureItem(exchange.url, exchange.status, exchange.reply().media_type, platform, str(trail.seed), trail.hops)
    ]
    if pages := capture.all_pages:
        accounts = {account.id: account for page in pages for account in page.accounts}
        posts = {post.id: post for page in pages for post in (*page.context, *page.posts) if post.public}
        shown = [post for post in posts.values() if not withdrawals.hides_post(platform, post)]
        items += (account for account in accounts.values() if not withdrawals.hides_account(platform, account))
        items += shown
        links = links if len(shown) == len(posts) else outlinks(Page(shown))
    items += [link for link in links if not withdrawals.hides_url(link.url)] if withdrawals else links
    return items


def copies(items: list[Item]) -> list[Item]:
    """For components, which may change a post or an account in place."""
    return [copied(item) if type(item) is Post else copy(item) if type(item) is Account else item for item in items]


def name_of(item: Any) -> Name | None:
    if isinstance(item, Link):
        return Link, str(item.url)
    if isinstance(item, CaptureItem):
        return CaptureItem, ""
    return next(((kind, str(item.id)) for kind in (Post, Account) if isinstance(item, kind)), None)


class Review:
    def __init__(self, capture: Capture, found: list[Item], filters: str, changers: str) -> None:
        """Scrapy does not say which middleware left an item out or changed it, so all that could have are named."""
        self._capture = capture
        self._filtered = Verdict(False, "it did not pass the item on", filters)
        self._changers = changers
        self.found = found
        self.arrived: list[Any] = []  # at the archive pipeline
        self.lost: dict[Name | None, Verdict | None] = {}  # in a pipeline before it; None if that one failed
        self.interrupted = False  # a spider middleware raised, so what did not pass was not dropped
        self.cut_off = False  # by a stop

    def _refusal(self, name: Name | None) -> Verdict | None:
        """Of an item that did not arrive."""
        return self.lost.get(name, CUT_OFF if self.cut_off else None if self.interrupted else self._filtered)

    def capture_refusal(self) -> Verdict | None:
        if any(isinstance(item, CaptureItem) for item in self.arrived):
            return None
        verdict = self._refusal((CaptureItem, ""))
        return None if verdict is CUT_OFF else verdict

    def edits(self, plugins: Plugins) -> Edits | None:
        if self.arrived == self.found:
            return None
        edits = Edits()
        found, arrived = ({name_of(item): item for item in items} for items in (self.found, self.arrived))
        dropped: dict[type, dict[str, Verdict]] = {
            Post: edits.dropped_posts,
            Account: edits.dropped_accounts,
            Link: edits.dropped_links,
        }
        for name in found:
            if name and name[0] in dropped and name not in arrived and (verdict := self._refusal(name)):
                dropped[name[0]][name[1]] = verdict
        for name, item in arrived.items():
            if isinstance(item, Found) and item != found.get(name):
                try:
                    self._add(edits, item, plugins)
                except MALFORMED as error:  # it stays as the extractor found it
                    who, url = f"the Scrapy component {self._changers}", self._capture.exchange.url
                    plugins.faults.pass_over(who, "an item", plugins.faults.describe(who, "an item", error, url))
        return edits if edits != UNEDITED else None

    def _add(self, edits: Edits, item: Found, plugins: Plugins) -> None:
        if isinstance(item, Link):
            edits.links += filter(None, [checked_link(checked(item, Link), self._capture.exchange.url)])
        elif not self._capture.all_pages:
            raise TypeError("posts and accounts can be added only to an API's reply")
        elif isinstance(item, Account):
            edits.accounts.append(checked_account(item))
        else:
            post = checked_post(item)
            post.needs = [*map(plugins.platforms[self._capture.job.target.platform].own_ref, post.needs)]
            edits.posts.append(post)
