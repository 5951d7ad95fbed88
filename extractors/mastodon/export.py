"""The export that Mastodon gives an account's owner. It holds private posts too, and each is marked."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

import msgspec

from socialcrawl.plugin import (
    MALFORMED,
    Account,
    Entry,
    Folder,
    FolderImporter,
    Found,
    LeftOut,
    Media,
    Mention,
    Page,
    Poll,
    Post,
    PostLink,
    Unread,
    host_of,
    mended_json,
    read_json,
    resolve,
)

from .. import origin
from ..markup import read_markup
from ..values import listed
from .addresses import NAME
from .replies import Json, location_of, names_of

_PUBLIC = {"https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public"}
_PRIVATE = "posts that went only to followers, to named people or to its own server"
_OF_AN_ACTOR = ("id", "url", "preferredUsername", "name", "summary", "attachment", "discoverable", "indexable")
_OF_A_POST = (
    *("id", "type", "url", "published", "updated", "summary", "sensitive", "content", "contentMap", "name"),
    *("inReplyTo", "quote", "quoteUri", "attachment", "tag", "oneOf", "anyOf", "endTime", "likes", "shares"),
)
_MEDIUM = re.compile(r"(?:.*/)?(media_attachments/[\w/-]+\.\w+)")
_NUMBER = re.compile(r"https?://[^/]+/(?:.+/)?statuses/([\w-]+)(?:/activity)?")
_HANDLE = re.compile(r"@?([^@]+)(?:@.+)?")


class _Outbox(msgspec.Struct, rename="camel"):
    ordered_items: list[msgspec.Raw]


def _is_public(value: Json) -> bool:
    addressed = (name for key in ("to", "cc") for name in listed(value.get(key)) if isinstance(name, str))
    return not _PUBLIC.isdisjoint(addressed) and not (value.get("localOnly") or value.get("local_only"))


class MastodonExport(FolderImporter):
    name = "mastodon-export"
    platform = NAME

    def recognises(self, name: str, start: bytes) -> bool:
        return name in ("outbox.json", "actor.json") and b"activitystreams" in start

    def recognises_folder(self, folder: Folder) -> bool:
        return folder.size("outbox.json") is not None

    def folder_entries(self, folder: Folder, also: frozenset[str]) -> Iterator[Found]:
        name = "actor.json"
        try:
            export = _Export(folder, read_json(folder.read(name).removeprefix(BOM_UTF8)))
            name = "outbox.json"
            items = msgspec.json.decode(
                mended_json(folder.read(name).removeprefix(BOM_UTF8)), type=_Outbox
            ).ordered_items
        except MALFORMED as error:
            yield Unread(f"it cannot be read ({error})", part=name)
            return
        for number, raw in enumerate(items, 1):
            yield from export.entries(bytes(raw), f"{name}, item {number}")

    def read(self, entry: bytes) -> Page:
        activity = read_json(entry)
        author, content = _account(activity["actor"]), activity["object"]
        if isinstance(content, str):
            post = Post(activity["id"], activity["id"], created_at=activity["published"], repost_of=content)
        else:
            post = _post(content)
        post.author, post.author_id = author.handle, author.id
        if number := _NUMBER.fullmatch(post.id):
            post.locator = f"{host_of(post.id)}/{number[1]}"
        return Page([post], accounts=[author])


class _Export:
    def __init__(self, folder: Folder, actor: Json) -> None:
        self._folder = folder
        self._actor = {key: actor[key] for key in _OF_AN_ACTOR if key in actor}
        for key in ("id", "preferredUsername"):
            if not (actor.get(key) and isinstance(actor[key], str)):
                raise ValueError(f"it lacks its {key}")
        _account(self._actor)
        self._site, self._avatar = resolve(actor["id"], "/") or "", []
        icon = str((actor.get("icon") or {}).get("url"))
        if re.fullmatch(r"avatar\.\w+", icon) and folder.size(icon) is not None:
            self._avatar = [(f"{actor['id']}/{icon}", icon)]
            self._actor["icon"] = {"url": self._avatar[0][0]}

    def entries(self, raw: bytes, place: str) -> Iterator[Found]:
        try:
            activity = read_json(raw)
            content = activity["object"]
            if not _is_public(activity) or (isinstance(content, dict) and not _is_public(content)):
                yield LeftOut(_PRIVATE)
            elif activity["type"] not in ("Create", "Announce"):
                yield LeftOut("activities that are no posts")
            else:
                yield self._entry(activity, content, place)
        except MALFORMED as error:
            yield Unread(origin.why_unread(error), part=place)

    def _entry(self, activity: Json, content: Any, place: str) -> Entry:
        kept = {key: activity[key] for key in ("id", "type", "published")} | {"actor": self._actor}
        files = list(self._avatar)
        if activity["type"] == "Announce":
            kept["object"] = content if isinstance(content, str) else content["id"]
        else:
            kept["object"] = post = {key: content[key] for key in _OF_A_POST if key in content}
            post["attachment"] = [self._with_address(item, files) for item in listed(content.get("attachment"))]
        addresses = [kept["id"]] if activity["type"] == "Announce" else [post["id"], post.get("url") or post["id"]]
        if not all(str(url).startswith(self._site) for url in addresses):
            raise ValueError("it is not on the server of actor.json")
        return Entry(origin.marked(kept, "Mastodon's account export"), part=place, files=tuple(files))

    def _with_address(self, item: Json, files: list[tuple[str, str]]) -> Json:
        """The export has lost it. This is the one that a server gives it, unless it keeps its files elsewhere."""
        path = str(item.get("url"))
        if path.startswith(("http://", "https://")) or not (found := _MEDIUM.fullmatch(path)):
            return item
        url, names = f"{self._site}system/{found[1]}", (found[1], path.lstrip("/"))
        files += [(url, name) for name in names if self._folder.size(name) is not None][:1]
        return item | {"url": url}


def _account(actor: Json) -> Account:
    url = actor.get("url") or actor["id"]
    id, handle = names_of({"username": actor["preferredUsername"]}, url)
    return Account(
        id,
        handle,
        url,
        actor.get("name") or "",
        read_markup(actor.get("summary") or "").text,
        location_of({"fields": [field for field in listed(actor.get("attachment")) if "value" in field]}),
        (actor.get("icon") or {}).get("url") or "",
        opted_out=False in (actor.get("indexable"), actor.get("discoverable")),
        guessed_handle=True,
    )


def _mention(tag: Json) -> Mention:
    name = _HANDLE.fullmatch(tag["name"])
    id, handle = names_of({"username": name[1] if name else "", "acct": tag["name"].lstrip("@")}, tag["href"])
    return Mention(handle, id)


def _total(collection: Any) -> int | None:
    return collection.get("totalItems") if isinstance(collection, dict) else None


def _post(note: Json) -> Post:
    content, tags = read_markup(note.get("content") or ""), listed(note.get("tag"))
    post = Post(note["id"], note.get("url") or note["id"], created_at=note["published"], text=content.text)
    post.lang, post.edited_at = next(iter(note.get("contentMap") or ()), ""), note.get("updated") or ""
    post.warning, post.sensitive = note.get("summary") or "", bool(note.get("sensitive"))
    post.reply_to, post.quote_of = note.get("inReplyTo") or "", note.get("quote") or note.get("quoteUri") or ""
    post.tags = [tag["name"].removeprefix("#") for tag in tags if tag.get("type") == "Hashtag"]
    post.mentions = [_mention(tag) for tag in tags if tag.get("type") == "Mention"]
    post.links = [PostLink(url) for url in content.links if all(url != tag.get("href") for tag in tags)]
    post.like_count, post.repost_count = _total(note.get("likes")), _total(note.get("shares"))
    for item in note["attachment"]:
        kind = str(item.get("mediaType")).partition("/")[0]
        post.media.append(Media(item["url"], kind if kind in ("video", "audio") else "image", item.get("name") or ""))
    if options := listed(note.get("oneOf") or note.get("anyOf")):
        votes = tuple(total for option in options if (total := _total(option.get("replies"))) is not None)
        titles = tuple(option["name"] for option in options)
        post.poll = Poll(titles, votes if len(votes) == len(titles) else (), note.get("endTime") or "")
    return post
