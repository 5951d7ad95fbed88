"""Reads one archived entry of X, whatever its form, and erases from it."""

from typing import Any

from socialcrawl.plugin import Erased, LeftOut, Page, pruned, read_json

from ... import origin
from ..erasing import erase, links_to_erased
from ..replies import Json, read_posts
from . import classic, flattened

_NOT_POSTS = "entries that hold users or counts, and no posts"
_OF_A_MESSAGE = {"event_type", "dm_conversation_id", "sender", "sender_id", "message_create", "direct_message"}
_NAMING = {"type", "id", "id_str", "username", "screen_name", "start", "end", "indices"}
_OF_A_MENTION = {*_NAMING, "name"}
_CUT_SHORT = "the API gave only the start of a post's text"


def _statuses(body: Any) -> list[Any] | None:
    """None if it is not of API v1.1."""
    if isinstance(body, list):
        return body
    return [body] if "user" in body else body.get("statuses")


def _holds_messages(body: Json) -> bool:
    items = body.get("data") or body.get("statuses") or body.get("events") or [body]
    listed = items if isinstance(items, list) else [items]
    return any(isinstance(item, dict) and not _OF_A_MESSAGE.isdisjoint(item) for item in listed)


def as_page(body: Any, problems: list[str]) -> Json:
    """A page of API v2. Raises LeftOut if it holds no posts by its nature."""
    if isinstance(body, list):
        body = {"statuses": body}
    if not isinstance(body, dict):
        raise ValueError("it is no post, and no page of posts")
    if _holds_messages(body):
        raise LeftOut("entries of direct messages")
    if (statuses := _statuses(body)) is not None:
        if statuses and all(isinstance(each, dict) and "screen_name" in each for each in statuses):
            raise LeftOut(_NOT_POSTS)
        page = classic.page_of(statuses, problems)
    elif flattened.is_flattened(body):
        page = flattened.page_of(body)
    elif body.keys() & {"screen_name", "username", "users", "ids", "tweet_count"}:
        raise LeftOut(_NOT_POSTS)
    elif body.keys() & {"data", "meta", "errors"}:
        data = body.get("data") or []
        entries = [entry for entry in (data if isinstance(data, list) else [data]) if isinstance(entry, dict)]
        if entries and not any("text" in entry or "author_id" in entry for entry in entries):
            raise LeftOut(_NOT_POSTS)
        return dict(body)
    else:
        raise ValueError("it is no post, and no page of posts")
    return page | {key: body[key] for key in ("__twarc", origin.KEY) if key in body}


def read(body: Any) -> Page:
    if isinstance(body, dict) and isinstance(notice := body.get("delete"), dict):
        if "status" not in notice:
            raise LeftOut("other notices of a stream")
        return Page(deleted=[classic.id_of(notice["status"])])
    problems: list[str] = []
    try:
        page = read_posts(whole := as_page(body, problems))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not as X writes a post: {origin.why_unread(error)}") from None
    page.problems += problems
    if any(classic.is_status(each) and classic.is_cut_short(each) for each in _statuses(body) or ()):
        page.capped = _CUT_SHORT
    # A collector who followed a protected account got its posts.
    protected, collected = {account.id for account in page.accounts if account.protected}, origin.collected_at(whole)
    private = {post.id for post in (*page.posts, *page.context) if post.author_id in protected}
    for post in (*page.posts, *page.context):
        post.public, post.collected_at = not (post.id in private or post.repost_of in private), collected
        if post.repost_of and post.repost_author and post.repost_author.id in protected:
            post.public = False
    return page


def without(entry: bytes, erased: Erased) -> bytes:
    """It keeps its form, and never grows: it must fit where it lay."""
    body = read_json(entry)
    if isinstance(body, dict) and body.keys() & {"data", "meta", "errors"} and "user" not in body:
        return erase(entry, erased)

    def change(value: Json) -> Json | None:
        id = value.get("id_str") or value.get("id")
        if any(links_to_erased(value.get(key), erased) for key in ("expanded_url", "expanded")):
            return None
        if "delete" in value:
            notice = value["delete"].get("status") or {}
            return None if erased.post(notice.get("id_str")) or erased.account(notice.get("user_id_str")) else value
        if "text" in value or "full_text" in value:
            author = value.get("author_id") or classic.id_of(value.get("user") or {})
            is_erased = erased.post(id) or erased.account(author)
        else:
            is_erased = bool(value.keys() & {"screen_name", "username"}) and erased.account(str(id))
        if not is_erased:
            return value
        # What another's post mentions or refers to stays, but no more than that.
        is_named = value.keys() & {"type", "start"} or ("screen_name" in value and not value.keys() - _OF_A_MENTION)
        return {key: item for key, item in value.items() if key in _NAMING} if is_named else None

    return pruned(entry, change)
