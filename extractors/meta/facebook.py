"""Facebook's Pages, and the posts that they have made."""

from typing import Any
from urllib.parse import quote

from socialcrawl.plugin import (
    Account,
    Clock,
    Endpoint,
    Erased,
    Media,
    Mention,
    NotFound,
    NotPermitted,
    Page,
    Post,
    PostLink,
    Query,
    Ref,
    Reply,
    Temporary,
    pruned,
    read_each,
)

from ..bare_text import links_in, tags_in
from ..values import count, dated
from .addresses import FACEBOOK, facebook_post_number, facebook_seed, on_facebook, unshimmed
from .graph import Graph, GraphOptions, Json

SITE = "https://www.facebook.com"
_PAGE_FIELDS = "id,name,username,about,description,link,website,category,location,followers_count,picture.type(large)"
_ATTACHED = "type,title,description,media,url,unshimmed_url"
_POST_FIELDS = (
    "id,from{id,name,username},message,story,message_tags,created_time,updated_time,permalink_url,full_picture,place,"
    f"attachments{{{_ATTACHED},subattachments.limit(100){{{_ATTACHED}}}}},"
    "shares,reactions.limit(0).summary(total_count),comments.limit(0).summary(total_count)"
)
_ASK_PAGE = "page"  # the cursor of a post that was not found
_PERSONAL = "a personal profile, which no API gives: it needs a logged-in browser"
_RANKED = "the API lists only about 600 posts of a year, which it chooses, so others may be missing"


class Facebook(Graph):
    name = FACEBOOK
    Options = GraphOptions
    not_found = _PERSONAL
    needed = "the app needs Page Public Content Access, or a token of the Page's admin with pages_read_engagement"
    files_left_out = "the files of those videos for which its API gives none"
    unknowable = (
        "Facebook: posts that its ranking leaves out of a Page's list, and stories.",
        "Facebook: comments and visitors' posts, which are not asked for.",
    )
    endpoints = {
        "timeline": Endpoint((1, 100), clock=Clock(), cap=600, why_capped=_RANKED, of_account=True),
        "post": Endpoint(),
        "account": Endpoint(seed=False),
    }

    def recognise(self, text: str) -> Ref | None:
        return on_facebook(text)

    def seed(self, kind: str, value: str) -> Ref:
        return facebook_seed(kind, value)

    def web_url(self, ref: Ref) -> str:
        return _post_url(ref.value) if ref.kind == "post" else _page_url(ref.value)

    def mention_url(self, mention: Mention, post: Post) -> str:
        return _page_url(mention.id or mention.handle)

    def post_alias(self, url: str) -> str:
        return facebook_post_number(url)

    def recheck(self, account: Account) -> str:
        return account.id

    def call(self, query: Query) -> tuple[str, dict[str, Any]]:
        node = quote(query.value, safe="")
        if query.cursor == _ASK_PAGE and query.kind == "post":
            return node.partition("_")[0], {"fields": "id"}
        if query.kind != "timeline":
            return node, {"fields": _POST_FIELDS if query.kind == "post" else _PAGE_FIELDS}
        # The bounds are a second wide of the mark, as it is not known whether the API takes them in.
        bounds = {"since": query.after, "until": query.before}
        return f"{node}/posts", {"limit": query.size, "after": query.cursor, **bounds, "fields": _POST_FIELDS}

    def parse(self, query: Query, reply: Reply) -> Page:
        """A post is not found either if its Page cannot be read, so it counts as deleted only once the Page has answered."""
        if query.kind != "post" or "_" not in query.value:
            return super().parse(query, reply)
        try:
            return super().parse(query, reply)
        except NotFound:
            if query.cursor != _ASK_PAGE:
                return Page(cursor=_ASK_PAGE)
            return Page(missing={query.value: f"its Page is gone, or the token may not read it: {self.needed}"})

    def raise_own(self, code: int, subcode: int | None, message: str) -> None:
        if (code == 803 and "users" in message) or (code == 100 and "node type (User)" in message):
            raise NotPermitted(f"it is {_PERSONAL}")

    def raise_not_found(self, query: Query) -> None:
        """The same error stands for a Page that the token may no longer read."""
        if query.kind != "post" and query.value.isdecimal():
            raise NotPermitted(f"it is gone, or a personal profile, or the token may not read it: {self.needed}")
        super().raise_not_found(query)

    def read(self, query: Query, body: Json) -> Page:
        if query.kind == "account":
            account = read_page(body)
            return Page(accounts=[account], members=[account.id])
        if query.cursor == _ASK_PAGE and query.kind == "post":
            if body.get("id") != query.value.partition("_")[0]:
                raise Temporary("the reply is not the Page that was asked for")
            return Page(missing={query.value: "not found"}, deleted=[query.value])
        entries = [body] if query.kind == "post" else body.get("data")
        if not isinstance(entries, list):
            raise Temporary("the reply is not a page of the API")
        page, paging = Page(), body.get("paging", {})
        page.posts = read_each(entries, read_post, page.problems)
        page.accounts = list({str(author.id): author for author in read_each(entries, _author, [])}.values())
        if paging.get("next"):
            page.cursor, page.more = paging.get("cursors", {}).get("after", ""), True
        return page

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        def change(entry: Json) -> Json | None:
            if "created_time" in entry:
                return None if erased.post(entry.get("id")) else entry
            is_profile = "name" in entry and "offset" not in entry  # and not a mention in another's post
            return None if is_profile and erased.account(entry.get("id")) else entry

        return pruned(reply.body, change)


def _page_url(name: str) -> str:
    return f"{SITE}/{quote(name, safe='')}"


def _post_url(id: str) -> str:
    page, _, post = id.partition("_")
    return f"{_page_url(page)}/posts/{quote(post, safe='')}"


def _named(entry: Json) -> Account:
    id, handle = entry["id"], entry.get("username", "")
    url = _page_url(handle or id)
    return Account(id, handle or id, url, entry.get("name", ""), locator=id, guessed_handle=not handle)


def read_page(entry: Json) -> Account:
    account, where, picture = _named(entry), entry.get("location", {}), entry.get("picture", {}).get("data", {})
    account.description = entry.get("about") or entry.get("description", "")
    account.location = ", ".join(filter(None, (where.get("city"), where.get("country"))))
    account.avatar = "" if picture.get("is_silhouette") else picture.get("url", "")
    account.follower_count = count(entry.get("followers_count"))
    account.sent = ("name", "description", "location", "avatar")
    return account


def _author(entry: Json) -> Account:
    return _named(entry.get("from") or {"id": entry["id"].partition("_")[0]})


def _total(entry: Json, edge: str) -> int | None:
    return count(entry.get(edge, {}).get("summary", {}).get("total_count"))


def read_post(entry: Json) -> Post:
    """Its `updated_time` moves with each comment, and so dates no edit."""
    author, id, text = _author(entry), entry["id"], entry.get("message") or entry.get("story", "")
    post = Post(id, entry.get("permalink_url") or _post_url(id), author.handle, author.id, text=text)
    post.aliases = [number] if (number := id.partition("_")[2]) else []
    post.tags, links = tags_in(text), {link.url: link for link in links_in(text)}
    post.mentions = [Mention(id=tag["id"]) for tag in entry.get("message_tags", ()) if tag.get("type") == "page"]
    for attachment in entry.get("attachments", {}).get("data", ()):
        for part in attachment.get("subattachments", {}).get("data") or [attachment]:
            _attach(post, part, links)
    post.links = list(links.values())
    if not post.media and entry.get("full_picture"):
        post.media = [Media(entry["full_picture"])]
    post.like_count, post.reply_count = _total(entry, "reactions"), _total(entry, "comments")
    post.repost_count = count(entry.get("shares", {}).get("count"))
    place = entry.get("place", {})
    where = place.get("location", {})
    post.place = ", ".join(filter(None, (place.get("name"), where.get("city"), where.get("country"))))
    if "longitude" in where and "latitude" in where:
        post.point = float(where["longitude"]), float(where["latitude"])
    return dated(post, entry["created_time"])


def _attach(post: Post, part: Json, links: dict[str, PostLink]) -> None:
    kind, media = part.get("type", ""), part.get("media", {})
    is_video = "video" in kind and "share" not in kind  # a link to another site's video has a `source` too
    if image := media.get("image", {}).get("src"):
        post.media.append(Media(image))
    if is_video and media.get("source"):
        post.media.append(Media(media["source"], "video"))
    elif is_video:
        post.lacks_file = True
    elif "photo" not in kind and kind not in ("album", "profile_media"):  # their URLs are the post's own pages
        url = unshimmed(part.get("unshimmed_url") or part.get("url", ""))
        if url.startswith("http"):
            links[url] = PostLink(url, title=part.get("title", ""))
