"""Instagram's business and creator accounts, by business discovery.

The API takes only a name, so an account's locator is `NAME:ID`: whoever takes the name later is then not collected.
"""

from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta

from socialcrawl.plugin import (
    Account,
    Clock,
    Endpoint,
    Erased,
    Media,
    Mention,
    NotFound,
    Page,
    Post,
    Query,
    Ref,
    Reply,
    Stopped,
    Temporary,
    Unavailable,
    pruned,
    read_each,
)

from ..bare_text import handles_in, links_in, tags_in
from ..values import count, dated
from .addresses import INSTAGRAM, instagram_code, instagram_seed, on_instagram, user_name
from .graph import Graph, GraphOptions, Json

_PROFILE = "id,username,name,biography,website,profile_picture_url,followers_count,follows_count,media_count"
_FILE = "media_type,media_url,thumbnail_url"
_MEDIA = f"id,caption,permalink,timestamp,like_count,comments_count,{_FILE},children{{{_FILE}}}"


class Instagram(Graph):
    name = INSTAGRAM
    not_found = "a personal account: the API gives only business and creator accounts, so it needs a logged-in browser"
    needed = "the token needs instagram_basic, instagram_manage_insights and pages_read_engagement"
    files_left_out = "the files of those posts for which its API gives none, such as videos with licensed music"
    unknowable = ("Instagram: stories and comments, and whether a post that is held has since been deleted.",)
    endpoints = {
        "timeline": Endpoint((1, 100), clock=Clock(), seeks=False, of_account=True, ignores_after=True),
        "account": Endpoint(seed=False),
    }

    class Options(GraphOptions):
        account_id: Annotated[str, Meta(pattern=r"\A[0-9]*\Z")] = ""

    def recognise(self, text: str) -> Ref | None:
        return on_instagram(text)

    def seed(self, kind: str, value: str) -> Ref:
        return instagram_seed(value)

    def web_url(self, ref: Ref) -> str:
        return _profile_url(ref.value.partition(":")[0])

    def post_alias(self, url: str) -> str:
        return instagram_code(url)

    def missing_credentials(self, kind: str, value: str) -> str:
        own = "" if self.options.account_id else "instagram.account_id (the id of your own professional account)"
        return " and ".join(filter(None, (super().missing_credentials(kind, value), own)))

    def call(self, query: Query) -> tuple[str, dict[str, Any]]:
        fields = _PROFILE
        if query.kind == "timeline":
            after = f".after({quote(query.cursor, safe='=').replace('.', '%2E')})" if query.cursor else ""
            fields += f",media{after}.limit({query.size}){{{_MEDIA}}}"
        name = user_name(query.value.partition(":")[0])
        return self.options.account_id or "me", {"fields": f"business_discovery.username({name}){{{fields}}}"}

    def raise_own(self, code: int, subcode: int | None, message: str) -> None:
        if code == 100 and (subcode == 33 or "(business_discovery)" in message):  # the object is the caller's own
            raise Stopped("instagram.account_id is not a professional account that the token may use; correct it")
        if subcode == 2207013:
            raise NotFound(f"not found, or {self.not_found}")

    def read(self, query: Query, body: Json) -> Page:
        found = body.get("business_discovery")
        if not isinstance(found, dict):
            raise Temporary("the reply is not a page of the API")
        name, _, id = query.value.partition(":")
        if id and found["id"] != id:
            raise Unavailable(f"the name {name} has passed to another account; list this one under its new name")
        account = read_account(found, name)
        if query.kind == "account":
            return Page(accounts=[account], members=[account.id])
        media = found.get("media", {})
        page = Page(accounts=[account], cursor=media.get("paging", {}).get("cursors", {}).get("after", ""))
        page.posts = read_each(media.get("data", ()), lambda entry: read_post(entry, account), page.problems)
        return page

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        def change(entry: Json) -> Json | None:
            is_erased = erased.post if "timestamp" in entry else erased.account
            return None if "business_discovery" not in entry and is_erased(entry.get("id")) else entry

        return pruned(reply.body, change)


def _profile_url(name: str) -> str:
    return f"https://www.instagram.com/{quote(name, safe='')}/"


def read_account(entry: Json, name: str) -> Account:
    id, handle = entry["id"], user_name(entry.get("username") or name)
    account = Account(id, handle, _profile_url(handle), entry.get("name", ""), entry.get("biography", ""))
    account.avatar, account.locator = entry.get("profile_picture_url", ""), f"{handle}:{id}"
    account.post_count, account.follower_count, account.following_count = (
        count(entry.get(key)) for key in ("media_count", "followers_count", "follows_count")
    )
    account.sent = ("name", "description", "avatar") if "username" in entry else ()
    return account


def read_post(entry: Json, author: Account) -> Post:
    text = entry.get("caption", "")
    post = Post(entry["id"], entry["permalink"], author.handle, author.id, text=text)
    post.aliases = [code] if (code := instagram_code(post.url)) else []
    post.links, post.tags = links_in(text), tags_in(text)
    for handle in handles_in(text):
        with suppress(ValueError):
            post.mentions.append(Mention(user_name(handle)))
    post.like_count, post.reply_count = count(entry.get("like_count")), count(entry.get("comments_count"))
    for part in entry.get("children", {}).get("data") or [entry]:
        if part.get("thumbnail_url"):
            post.media.append(Media(part["thumbnail_url"]))
        if part.get("media_url"):
            post.media.append(Media(part["media_url"], "video" if part.get("media_type") == "VIDEO" else "image"))
        else:
            post.lacks_file = True
    return dated(post, entry["timestamp"])
