"""Reads Bluesky's views of posts and profiles. Types that it does not know are passed over."""

import re
from typing import Any

from socialcrawl.plugin import Account, Media, Mention, Page, Post, PostLink, iso, read_each, seconds

Json = dict[str, Any]
_COPY = re.compile(r"https://cdn\.bsky\.app/img/feed_fullsize/plain/(did:[^/]+)/(\w+)(?:@\w+)?")
_SENSITIVE = ("porn", "sexual", "nudity", "graphic-media")


def type_of(value: Json) -> str:
    """`images` for app.bsky.embed.images#view."""
    return str(value.get("$type", "")).rpartition(".")[2].removesuffix("#view")


def _is_sensitive(labels: Any) -> bool:
    """Labels are read leniently, since anyone can write any record."""
    return isinstance(labels, list) and any(
        isinstance(label, dict) and label.get("val") in _SENSITIVE and not label.get("neg") for label in labels
    )


def read_account(profile: Json, whole: bool = True) -> Account:
    """Empty fields are left out, so only the caller knows a whole profile from a profileViewBasic."""
    did = profile["did"]
    handle = did if profile["handle"] == "handle.invalid" else profile["handle"]
    return Account(
        id=did,
        handle=handle,
        url=f"https://bsky.app/profile/{handle}",
        name=profile.get("displayName") or "",
        description=profile.get("description") or "",
        avatar=profile.get("avatar") or "",
        locator=did,
        post_count=profile.get("postsCount"),
        follower_count=profile.get("followersCount"),
        following_count=profile.get("followsCount"),
        sent=("name", "description", "avatar") if whole else (),
        opted_out=any(label.get("val") == "!no-unauthenticated" for label in profile.get("labels") or ()),
    )


def sort_time(record: Json, indexed: float) -> float:
    """Lists go by the earlier of the author's time and the server's."""
    try:
        return max(0, min(seconds(record["createdAt"]), indexed))
    except (LookupError, TypeError, ValueError):
        return indexed


def read_record(uri: str, handle: str, record: Json, indexed: float) -> Post:
    """What a post's record says by itself, without the view around it."""
    did, _, key = uri.split("/")[2:]
    moment = sort_time(record, indexed)
    post = Post(
        uri, f"https://bsky.app/profile/{handle}/post/{key}", handle, did, iso(moment), record.get("text") or ""
    )
    post.position = round(moment * 1000)
    post.lang = ",".join(record.get("langs") or ())
    if handle != did:
        post.aliases = [uri.replace(did, handle)]
    post.tags = list(record.get("tags") or ())
    if isinstance(labels := record.get("labels"), dict):
        post.sensitive = _is_sensitive(labels.get("values"))
    for facet in record.get("facets") or ():
        for feature in facet.get("features") or ():
            kind = type_of(feature)
            if kind == "facet#link":
                add_link(post, feature["uri"])
            elif kind == "facet#tag":
                post.tags.append(feature["tag"])
            elif kind == "facet#mention":
                span = facet.get("index") or {}
                shown = post.text.encode()[span.get("byteStart", 0) : span.get("byteEnd", 0)].decode(errors="ignore")
                post.mentions.append(Mention(shown[1:] if shown.startswith("@") else "", feature["did"]))
    if reply := record.get("reply"):
        post.reply_to, post.thread = reply["parent"]["uri"], reply["root"]["uri"]
    return post


def repost_id(did: str, original: str) -> str:
    """A repost has no page of its own, and older replies do not give its URI."""
    author, _, key = original.split("/")[2:]
    return f"at://{did}/app.bsky.feed.repost/{author}~{key}"


def image(did: str, cid: str, alt: str) -> Media:
    """The file as it was uploaded. bsky.social passes the request on, but only to the servers that Bluesky runs."""
    blob = f"https://bsky.social/xrpc/com.atproto.sync.getBlob?did={did}&cid={cid}"
    return Media(blob, "image", alt, f"https://cdn.bsky.app/img/feed_fullsize/plain/{did}/{cid}@jpeg")


def _original(url: str, alt: str) -> Media:
    copy = _COPY.fullmatch(url)
    return image(copy[1], copy[2], alt) if copy else Media(url, "image", alt)


def add_link(post: Post, url: str) -> None:
    if all(link.url != url for link in post.links):
        post.links.append(PostLink(url))


def add_card(post: Post, card: Json) -> None:
    """Its link is often in the text too."""
    titled = PostLink(card["uri"], title=card.get("title") or "")
    add_link(post, titled.url)
    post.links = [titled if link.url == titled.url else link for link in post.links]


class Reader:
    """Fills one page."""

    def __init__(self) -> None:
        self.page = Page()
        self._accounts: set[str] = set()

    def account(self, profile: Json, whole: bool = True) -> Account:
        account = read_account(profile, whole)
        if account.id not in self._accounts:
            self._accounts.add(account.id)
            self.page.accounts.append(account)
        return account

    def post(self, view: Json) -> Post:
        author = self.account(view["author"], whole=False)
        post = read_record(view["uri"], author.handle, view.get("record") or view["value"], seconds(view["indexedAt"]))
        post.sensitive = post.sensitive or _is_sensitive(view.get("labels"))
        post.reply_count, post.like_count = view.get("replyCount"), view.get("likeCount")
        post.repost_count, post.quote_count = view.get("repostCount"), view.get("quoteCount")
        if post.reply_count:
            post.thread = post.thread or post.id
        for embed in view.get("embeds") or [view.get("embed") or {}]:
            read_each([embed], lambda embed: self._embed(post, embed), self.page.problems)
        return post

    def _embed(self, post: Post, embed: Json) -> None:
        match type_of(embed):
            case "images" | "gallery":
                for item in embed.get("images") or embed.get("items") or ():
                    if url := item.get("fullsize"):
                        post.media.append(_original(url, item.get("alt") or ""))
            case "video":
                post.media.append(Media(embed["playlist"], "video", embed.get("alt") or ""))
                post.media += [Media(embed["thumbnail"])] if embed.get("thumbnail") else []
            case "external":
                card = embed["external"]
                add_card(post, card)
                post.media += [Media(card["thumb"])] if card.get("thumb") else []
            case "recordWithMedia":
                self._embed(post, embed["media"])
                self._quote(post, embed["record"]["record"])
            case "record":
                self._quote(post, embed["record"])

    def _quote(self, post: Post, view: Json) -> None:
        if "/app.bsky.feed.post/" in view.get("uri", ""):
            post.quote_of = view["uri"]
            if "value" in view:
                self.page.context.append(self.post(view))

    def feed_item(self, item: Json) -> Post:
        post, reason = self.post(item["post"]), item.get("reason") or {}
        parent = (item.get("reply") or {}).get("parent") or {}
        if "record" in parent:
            self.page.context += read_each([parent], self.post, self.page.problems)
        if type_of(reason) == "defs#reasonPin":
            post.position = None
        if type_of(reason) != "defs#reasonRepost":
            return post
        self.page.context.append(post)
        by, moment = self.account(reason["by"], whole=False), seconds(reason["indexedAt"])
        id = repost_id(by.id, post.id)
        return Post(id, post.url, by.handle, by.id, iso(moment), repost_of=post.id, position=round(moment * 1000))

    def thread(self, root: Json) -> None:
        nodes, found = [root], []
        while nodes:
            node = nodes.pop()
            if "post" in node:  # not a stub for one that is deleted or blocked
                found.append(node)
            nodes += [*(node.get("replies") or ()), *filter(None, [node.get("parent")])]

        self.page.posts = read_each(found, lambda node: self.post(node["post"]), self.page.problems)
