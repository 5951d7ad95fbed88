"""The download that X gives an account's owner. Of its many files, only those named here are ever read."""

import html
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import commonprefix
from typing import Any

import msgspec

from socialcrawl.plugin import (
    MALFORMED,
    Entry,
    Erased,
    Folder,
    FolderImporter,
    Found,
    LeftOut,
    Mention,
    Page,
    Unread,
    mended_json,
    read_json,
)

from ... import origin
from ..addresses import NAME
from ..replies import Json, read_account
from . import classic, entries

CIRCLES = "circles"
_CIRCLES_RAN = "2022-05-01", "2023-11-01"
_LAST_EDIT = "2023-11-02"
_HELD_BACK = f"posts from May 2022 to October 2023, which may have gone only to a Circle; `--also {CIRCLES}` takes them"
_POSTS = re.compile(r"tweets?(?:-part\d+)?\.js|js/tweets/\d{4}_\d\d\.js")
_NOTES = re.compile(r"note-tweet(?:-part\d+)?\.js")
_KNOWN_BY = ("manifest.js", "account.js", "tweets.js", "tweet.js", "js/tweet_index.js")
_STARTS = (b"window.YTD.", b"window.__THAR_CONFIG")
_OF_CIRCLES = re.compile(r"twitter-circle-tweet(?:-part\d+)?\.js")
_REPOST = re.compile(r"RT @(\w+):")
_LEADING_NAMES = re.compile(r"(?:@\w+\s+)+")
_SAME_START = 20  # characters, by which a long text is matched with its post
_OF_A_POST = (
    *("id_str", "created_at", "full_text", "text", "truncated", "lang", "source", "entities", "extended_entities"),
    *("in_reply_to_status_id_str", "in_reply_to_user_id_str", "in_reply_to_screen_name", "retweeted_status", "user"),
    *("retweet_count", "favorite_count", "possibly_sensitive", "withheld_in_countries", "coordinates", "geo", "place"),
)


def _root(folder: Folder) -> str | None:
    """Where the data files lie."""
    for root in ("data/", ""):
        for name in (root + name for name in _KNOWN_BY if folder.size(root + name)):
            with suppress(ValueError), folder.open(name) as file:
                if file.read(30).lstrip(BOM_UTF8 + b" \r\n").startswith((*_STARTS, b"var tweet_index")):
                    return root
    return None


class XDownload(FolderImporter):
    name = "x-download"
    platform = NAME
    needs_public = True
    holds_back = {CIRCLES: "posts from the time of Circles"}

    def recognises(self, name: str, start: bytes) -> bool:
        return start.lstrip().startswith(_STARTS)

    def recognises_folder(self, folder: Folder) -> bool:
        return _root(folder) is not None

    def folder_entries(self, folder: Folder, also: frozenset[str]) -> Iterator[Found]:
        if (root := _root(folder)) is None:
            raise ValueError("neither tweets.js nor account.js is beside it")
        return _Download(folder, root, CIRCLES in also).entries()

    def read(self, entry: bytes) -> Page:
        page = entries.read(saved := read_json(entry))
        for post in page.posts:  # a repost shows only by its start, and goes when its author is withdrawn
            if (repost := _REPOST.match(post.text)) and not post.repost_of:
                handles = {repost[1].lower(), *_mentioned_at(saved, repost.start(1) - 1)}  # it may have a new one
                named = (each for each in post.mentions if each.handle.lower() in handles)
                post.repost_author = next(named, Mention(repost[1]))
        return page

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        return entries.without(entry, erased)


def _mentioned_at(saved: Json, place: int) -> Iterator[str]:
    for mention in (saved.get("entities") or {}).get("user_mentions") or ():
        if str((mention.get("indices") or [""])[0]) == str(place):
            yield str(mention.get("screen_name")).lower()


class _Download:
    def __init__(self, folder: Folder, root: str, with_circles: bool) -> None:
        self._folder, self._root, self._with_circles = folder, root, with_circles
        self._unread: list[Unread] = []
        self._avatar: tuple[tuple[str, str], ...] = ()
        self._of_circles: set[str] = set()
        self._held_back = 0
        self._notes: dict[str, Json] = {}  # by the id of their post

    def _files(self, pattern: re.Pattern[str]) -> list[str]:
        found = (*self._folder.find(f"{self._root}*.js"), *self._folder.find(f"{self._root}js/tweets/*.js"))
        return [name for name in (path.removeprefix(self._root) for path in found) if pattern.fullmatch(name)]

    def _json(self, name: str) -> bytes:
        """It is a script, and is never run."""
        return self._folder.read(self._root + name).partition(b"=")[2].rstrip(b"; \t\r\n")

    def _optional(self, name: str, *path: str | int) -> Json:
        if self._folder.size(self._root + name) is None:
            return {}
        try:
            value = read_json(self._json(name))
            for step in path:
                value = value[step]
            return dict(value)
        except MALFORMED as error:
            self._unread.append(Unread(f"it cannot be read ({error})", part=self._root + name))
            return {}

    def _items(self, name: str, wrapper: str, unread: list[Unread]) -> Iterator[tuple[str, Json]]:
        """Each with its place."""
        try:
            items = msgspec.json.decode(mended_json(self._json(name)), type=list[msgspec.Raw])
        except ValueError as error:
            unread.append(Unread(f"it cannot be read ({error})", part=self._root + name))
            return
        for number, raw in enumerate(items, 1):
            place = f"{self._root}{name}, item {number}"
            if isinstance(item := read_json(bytes(raw)), dict) and isinstance(item := item.get(wrapper, item), dict):
                yield place, item
            else:
                unread.append(Unread("it is no object", part=place))

    def entries(self) -> Iterator[Found]:
        manifest, names = self._optional("manifest.js"), self._files(_POSTS)
        user, made = self._user(manifest), str((manifest.get("archiveInfo") or {}).get("generationDate") or "")
        if not user and not any(name.startswith("js/") for name in names):
            yield from self._unread
            yield Unread(f"nothing says whose posts these are: {self._root}account.js must be beside them")
            return
        self._match_notes(names)
        self._read_circles()
        count = 0
        for place, tweet in (item for name in names for item in self._items(name, "tweet", self._unread)):
            count += 1
            try:
                yield self._entry(place, tweet, user, made)
            except MALFORMED as error:
                yield Unread(origin.why_unread(error), part=place)
        yield from self._unread
        if self._held_back:
            yield Unread(f"{self._held_back:,} posts from the time of Circles were held back", minor=True)
        yield from _shortfall(manifest, count, bool(names))

    def _read_circles(self) -> None:
        unread: list[Unread] = []
        listed = (item for name in self._files(_OF_CIRCLES) for _, item in self._items(name, "tweet", unread))
        self._of_circles = {str(item.get("id_str") or item.get("id")) for item in listed}
        for each in unread:
            self._with_circles = False
            self._unread.append(Unread(f"{each.cause}, so no post from the time of Circles is taken", part=each.part))

    def _user(self, manifest: Json) -> Json:
        """As API v1.1 has one. account.js also has an e-mail address, and may have a phone number."""
        account, info = self._optional("account.js", 0, "account"), manifest.get("userInfo") or {}
        profile = self._optional("profile.js", 0, "profile")
        about = profile.get("description") or {}
        user = {
            "id_str": info.get("accountId") or account.get("accountId"),
            "screen_name": info.get("userName") or account.get("username"),
            "name": info.get("displayName") or account.get("accountDisplayName"),
            "description": about.get("bio"),
            "location": about.get("location"),
            "profile_image_url_https": profile.get("avatarMediaUrl"),
        }
        if not (user["id_str"] and user["screen_name"]):
            return {}
        avatar = read_account({"id": "", "username": "", "profile_image_url": profile.get("avatarMediaUrl")}).avatar
        self._avatar = self._media_files(str(user["id_str"]), [avatar], ("profile_media",))
        return {key: value for key, value in user.items() if value}

    def _match_notes(self, names: list[str]) -> None:
        """No id joins a long text to its post, and a thread's posts share their second."""
        notes: dict[str, list[tuple[str, Json]]] = defaultdict(list)
        for place, note in (
            item for name in self._files(_NOTES) for item in self._items(name, "noteTweet", self._unread)
        ):
            notes[classic.time_of(str(note.get("createdAt")))].append((place, note))
        fits = []
        for _, tweet in (item for name in names for item in self._items(name, "tweet", [])) if notes else ():
            for place, note in notes.get(classic.time_of(str(tweet.get("created_at"))), ()):
                cut, whole = _start(html.unescape(str(tweet.get("full_text")))), _start(_text_of(note))
                if (same := len(commonprefix([cut, whole]))) >= _SAME_START:
                    fits.append((same, str(tweet.get("id_str")), place, note))
        used = set()
        for _, id, place, note in sorted(fits, key=lambda fit: -fit[0]):
            if id not in self._notes and place not in used:
                self._notes[id] = note
                used.add(place)
        lost = (place for same in notes.values() for place, _ in same if place not in used)
        self._unread += (Unread("a long text that fits no post was left out", part=place, minor=True) for place in lost)

    def _entry(self, place: str, tweet: Json, user: Json, made: str) -> Entry | LeftOut:
        status = {"user": user} | {key: tweet[key] for key in _OF_A_POST if key in tweet}
        status["id_str"] = id = classic.id_of(tweet)
        date = classic.time_of(tweet["created_at"])
        edits = tweet.get("edit_info") or {}
        end = _LAST_EDIT if "edit" in edits else _CIRCLES_RAN[1]
        if id in self._of_circles:
            return LeftOut("posts that it lists as sent to a Circle")
        if not self._with_circles and (_CIRCLES_RAN[0] <= date < end or not date.endswith("Z")):
            self._held_back += 1
            return LeftOut(_HELD_BACK)
        if ids := (edits.get("initial") or (edits.get("edit") or {}).get("editControlInitial") or {}).get(
            "editTweetIds"
        ):
            status["edit_history"] = {"edit_tweet_ids": ids}
        if note := self._notes.get(id):
            status["note_tweet"] = _note(note)
        files = [file for medium in classic.media_of(status) for file in self._files_of(id, medium)]
        return Entry(origin.marked(status, "X's account download", made), part=place, files=(*files, *self._avatar))

    def _files_of(self, id: str, medium: Json) -> tuple[tuple[str, str], ...]:
        """It has one size of a video. The others are struck out, so that the post names the one that is held."""
        info = medium.get("video_info") or {}
        variants = info.get("variants") or []
        urls = [medium.get("media_url_https") or "", *(each["url"] for each in variants)]
        files = self._media_files(id, urls, ("tweets_media", "tweet_media"))
        if held := [each for each in variants if each["url"] in dict(files)]:
            info["variants"] = held
        return files

    def _media_files(self, id: str, urls: Iterable[str], folders: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        """Only for X's own hosts, or a forged file could stand in for a page of any site."""
        own = (url for url in urls if re.match(r"https://(?:pbs|video)\.twimg\.com/", url))
        names = (
            (url, f"{self._root}{top}/{id}-{url.partition('?')[0].rpartition('/')[2]}")
            for url in own
            for top in folders
        )
        return tuple((url, name) for url, name in names if self._folder.size(name) is not None)


def _text_of(note: Json) -> str:
    core = note.get("core")
    return str(core.get("text") or "") if isinstance(core, dict) else ""


def _start(text: str) -> str:
    return text[names.end() :] if (names := _LEADING_NAMES.match(text)) else text


def _note(note: Json) -> Json:
    """Its text is escaped as a post's is, since it is read as one."""
    core = note["core"]
    entities = {
        "urls": [
            {"url": each.get("shortUrl"), "expanded_url": each.get("expandedUrl")} for each in core.get("urls") or ()
        ],
        "user_mentions": [{"screen_name": each["screenName"]} for each in core.get("mentions") or ()],
        "hashtags": [{"text": each["text"]} for each in core.get("hashtags") or ()],
    }
    return {"text": html.escape(core["text"], quote=False), "entities": entities}


def _shortfall(manifest: Any, count: int, has_files: bool) -> Iterator[Unread]:
    types = manifest.get("dataTypes") or {}
    listed = (types.get("tweets") or types.get("tweet") or {}).get("files") or ()
    if (promised := sum(int(file.get("count") or 0) for file in listed)) > count:
        yield Unread(f"its manifest counts {promised:,} posts, and its files hold {count:,}")
    elif not has_files and not manifest:
        yield Unread("it holds no tweets.js")
    if (manifest.get("archiveInfo") or {}).get("isPartialArchive") is True:
        yield Unread("X calls it a partial download. Unpack all its zips into one folder, and import that", minor=True)
