"""Reads Tumblr's posts, legacy and NPF."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from socialcrawl.plugin import Account, Included, Media, Mention, Poll, Post, PostLink, iso, read_each

from ..markup import read_markup
from ..values import listed

Json = dict[str, Any]
_HTML_FIELDS = ("title", "text", "source", "question", "answer", "body", "caption", "description")
_PROFILE = {"name": "title", "description": "description", "avatar": "avatar"}
_LARGEST_AVATAR = 512


def read_account(blog: Json, whole: bool = True) -> Account:
    """A post's own `blog` is not `whole`. A lesser size of the avatar in it would look like another avatar."""
    id = blog.get("uuid") or blog["name"]  # the oldest replies have no uuid
    sizes = [size for size in listed(blog.get("avatar") or []) if whole or size.get("width", 0) >= _LARGEST_AVATAR]
    return Account(
        id=id,
        handle=blog["name"],
        url=f"https://www.tumblr.com/{blog['name']}",
        name=blog.get("title") or "",
        description=read_markup(blog.get("description") or "").text,
        avatar=_widest(sizes),
        locator=id,
        post_count=blog.get("posts"),
        sent=tuple(name for name, key in _PROFILE.items() if whole and key in blog),
    )


def blog_of(entry: Json) -> Json:
    return entry.get("blog") or {"name": entry["blog_name"]}


def read_post(entry: Json) -> Post:
    blog, id = blog_of(entry), entry.get("id_string") or str(entry["id"])
    name, moment = blog["name"], int(entry["timestamp"])
    post = Post(id, entry["post_url"], name, blog.get("uuid") or name, iso(moment), tags=list(entry.get("tags") or ()))
    post.locator, post.public = f"{name}/{id}", entry.get("state", "published") == "published"
    post.position = None if entry.get("is_pinned") else moment
    if "content" in entry:
        parts = (*(entry.get("trail") or ()), entry)
        texts = [_read_block(post, block) for part in parts for block in part.get("content") or ()]
    else:
        texts = _read_legacy(post, entry)
    post.text = "\n".join(filter(None, texts))
    if source := entry.get("reblogged_from_name"):
        post.mentions.append(Mention(source, entry.get("reblogged_from_uuid") or ""))
        post.quote_of = str(entry.get("reblogged_from_id") or "")
    post.includes = [each for each in map(_included, entry.get("trail") or ()) if each.id not in ("", id)]
    post.sensitive = bool((entry.get("community_labels") or {}).get("has_community_label"))
    titled = {(link.url, link.short): link for link in post.links if link.title}
    post.links = list(dict.fromkeys(titled.get((link.url, link.short), link) for link in post.links))
    post.media = list(dict.fromkeys(post.media))
    post.mentions = list(dict.fromkeys(post.mentions))
    return post


def _included(part: Json) -> Included:
    """A part from a blog that is gone names no post."""
    return Included(str((part.get("post") or {}).get("id") or ""), (part.get("blog") or {}).get("uuid") or "")


def _widest(media: Json | list[Json]) -> str:
    sizes: list[Json] = listed(media)
    return str(max(sizes, key=lambda size: size.get("width", 0), default={}).get("url", ""))


def _link(url: str, title: str = "") -> PostLink:
    """Tumblr sends links through redirectors that carry the address with them."""
    parts = urlsplit(url)
    inner = {"href.li": url.partition("?")[2], "t.umblr.com": parse_qs(parts.query).get("z", [""])[0]}.get(parts.netloc)
    return PostLink(inner, url, title=title) if inner else PostLink(url, title=title)


def _poll(block: Json) -> Poll:
    """Its votes are not in the post."""
    start, length = block.get("timestamp"), (block.get("settings") or {}).get("expire_after")
    options = tuple(answer["answer_text"] for answer in block["answers"])
    return Poll(options, ends_at=iso(int(start) + int(length)) if start and length else "")


def _read_block(post: Post, block: Json) -> str:
    kind, text = block.get("type"), str(block.get("text") or block.get("title") or "")
    for span in block.get("formatting") or ():
        if span.get("type") == "link":
            post.links.append(_link(span["url"]))
        elif span.get("type") == "mention":
            post.mentions.append(Mention(span["blog"].get("name") or "", span["blog"].get("uuid") or ""))
    if kind in ("image", "video", "audio") and (url := _widest(block.get("media") or [])):
        post.media.append(Media(url, kind, block.get("alt_text") or ""))
    elif kind == "link" and block.get("url"):
        post.links.append(_link(block["url"], block.get("title") or ""))
        text = ""
    elif kind in ("video", "audio") and block.get("url"):
        post.links.append(_link(block["url"]))
    elif kind == "poll":  # of several in a trail, the last is kept
        post.poll, text = next(iter(read_each([block], _poll, [])), post.poll), str(block.get("question") or "")
    if poster := _widest(block.get("poster") or []):
        post.media.append(Media(poster))
    return text


def _read_legacy(post: Post, entry: Json) -> list[str]:
    named = {name: read_markup(entry[name]) for name in _HTML_FIELDS if isinstance(entry.get(name), str)}
    card = named.pop("title").text if entry.get("type") == "link" and entry.get("url") and "title" in named else ""
    fields = list(named.values())
    trail = [read_markup(part.get("content_raw") or "") for part in entry.get("trail") or ()]
    for markup in (*fields, *trail):
        post.links += map(_link, markup.links)
        post.media += [*map(Media, markup.images), *(Media(url, "video") for url in markup.videos)]
    post.links += [_link(entry["url"], card)] if entry.get("url") else []
    post.links += [_link(entry[name]) for name in ("link_url", "permalink_url") if entry.get(name)]
    post.media += [
        Media(photo["original_size"]["url"], "image", photo.get("caption") or "") for photo in entry.get("photos") or ()
    ]
    post.media += [Media(entry[f"{kind}_url"], kind) for kind in ("video", "audio") if entry.get(f"{kind}_url")]
    post.media += [Media(entry[name]) for name in ("thumbnail_url", "album_art", "link_image") if entry.get(name)]
    return [markup.text for markup in fields]
