"""What is kept beside a reply from which something was erased, so that it still gives the same page to all others."""

from msgspec import Struct
from msgspec.structs import replace

from socialcrawl.plugin.model import Page

NOTE = "erased"  # in crawl.log and in Socialcrawl-Redacted
NOTHING = b"{}"  # the body of a reply of which no part could be kept


class Remains(Struct, omit_defaults=True):
    # Its paging and cost; a nameless stand-in for each erased post, at its position; and what else the reply has lost.
    page: Page
    places: list[int] = []  # of those posts among all

    def joined(self, read: Page) -> Page:
        """`read` is what the reply gives now."""
        own, posts = self.page, list(read.posts)
        for place, post in zip(self.places, own.posts, strict=True):
            posts.insert(place, replace(post))
        return replace(
            own,
            posts=posts,
            context=[*read.context, *map(replace, own.context)],
            accounts=read.accounts + own.accounts,
            members=read.members + own.members,
            refs=read.refs + own.refs,
            daily=read.daily,
        )
