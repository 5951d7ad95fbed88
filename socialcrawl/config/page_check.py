"""Checks a page that a plugin has read. A null where text belongs would be stored, and then never be read back."""

from collections.abc import Callable

from msgspec.structs import replace

from socialcrawl.config.guard import checked
from socialcrawl.plugin.model import Account, Link, Page, Post, Ref
from socialcrawl.plugin.platform import read_each
from socialcrawl.util import times, urls

_MOST = 10**15  # of a count. The catalog and the exports cannot hold numbers of any size


def checked_page(page: Page, own_ref: Callable[[Ref], Ref]) -> Page:
    """An entry of the wrong shape costs only itself. Anything else raises: no mark may rest on such a page."""
    whole = checked(replace(page, posts=[], context=[], accounts=[]), Page)
    if min(whole.cost, *whole.daily.values(), whole.cost - sum(whole.daily.values()) + 1e-6) < 0:
        raise ValueError("the cost is below zero, or below its daily parts")

    def post(entry: Post) -> Post:
        date, entry = entry.created_at, checked_post(entry)
        if date and not entry.created_at:
            whole.problems.append(f"post {entry.id} is kept without its date {date[:40]!r}, which is not ISO 8601")
        entry.needs = read_each(entry.needs, own_ref, whole.problems)
        return entry

    whole.posts = read_each(page.posts, post, whole.problems)
    whole.context = read_each(page.context, post, whole.problems)
    whole.accounts = read_each(page.accounts, checked_account, whole.problems)
    whole.refs = read_each(whole.refs, lambda ref: ref if ref.platform == "web" else own_ref(ref), whole.problems)
    return whole


def checked_post(post: Post) -> Post:
    post = checked(post, Post)
    _check_id(post.id, post.author_id)
    post.created_at, post.edited_at = _date(post.created_at), post.edited_at and _date(post.edited_at)
    post.collected_at = post.collected_at and _date(post.collected_at)
    if post.edit_of:
        _check_id(post.edit_of)
    _drop_impossible(post, ("reply_count", "like_count", "repost_count", "quote_count"))
    if post.poll and any(abs(votes) > _MOST for votes in post.poll.votes):
        post.poll = replace(post.poll, votes=())
    return post


def _drop_impossible(item: Post | Account, counts: tuple[str, ...]) -> None:
    for name in counts:
        if abs(getattr(item, name) or 0) > _MOST:
            setattr(item, name, None)


def _date(text: str) -> str:
    try:
        return times.iso(times.seconds(text))  # dates are compared as text
    except (ValueError, OverflowError):  # views and reports must be able to read every date that is stored
        return ""


def checked_account(account: Account) -> Account:
    account = checked(account, Account)
    _check_id(account.id)
    _drop_impossible(account, ("post_count", "follower_count", "following_count"))
    return account


def checked_link(link: Link, base: str) -> Link | None:
    """With its URL resolved; None if that is not one that can be crawled."""
    if link.hop not in ("L", "E", "R", "M", "X") or not isinstance(link.context, str):
        raise ValueError(f"{link!r}: the hop must be L, E, R, M or X, and the context text")
    url = urls.resolve(base, link.url)
    if url == link.url and link.nofollow in (True, False):
        return link
    return Link(url, link.hop, link.context, bool(link.nofollow)) if url else None


def _check_id(id: str, author_id: str = "") -> None:
    if not id or not (id + author_id).isprintable():
        raise ValueError(f"unusable id {id!r}")
