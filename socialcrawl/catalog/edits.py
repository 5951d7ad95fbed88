"""Applies what Scrapy components made of a capture's items, in a crawl and again in a recovery or rebuild."""

from msgspec.structs import replace

from socialcrawl.plugin.model import Post, Ref
from socialcrawl.schema.capture import Capture, Edits
from socialcrawl.schema.target import WEB


def apply_edits(capture: Capture, edits: Edits | None) -> None:
    """Dropped posts and links stay in, so that paging goes on and each gets its outcome."""
    capture.edits = edits
    if edits is None:
        return
    links = {link.url: link for link in edits.links}
    posts = {post.id: post for post in edits.posts}

    def edited(post: Post) -> Post:
        return replace(posts[post.id], position=post.position) if post.id in posts else post

    held = {post.id for page in capture.all_pages for post in (*page.posts, *page.context)}
    for page in capture.all_pages:
        page.posts, page.context = [*map(edited, page.posts)], [*map(edited, page.context)]
        accounts = {account.id: account for account in (*page.accounts, *edits.accounts)}
        page.accounts = [account for id, account in accounts.items() if id not in edits.dropped_accounts]
    for first in capture.all_pages[:1]:
        first.posts += [replace(post, position=None) for post in edits.posts if post.id not in held]
        first.refs = [*first.refs, *(Ref(WEB, "page", url) for url in links)]
    capture.links = list(({link.url: link for link in capture.links} | links).values())
