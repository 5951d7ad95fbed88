"""Reads YouTube's channels, videos and comments. Counts are often strings."""

import html
from collections.abc import Callable
from typing import Any

from socialcrawl.plugin import Account, Media, Mention, Page, Post, PostLink, Ref, iso, read_each, seconds

from ..bare_text import handles_in, links_in, tags_in
from ..markup import read_markup
from ..values import count, dated
from .addresses import NAME, SITE, channel_url, post_url

Json = dict[str, Any]
_LICENCES = {"youtube": "Standard YouTube License", "creativeCommon": "CC BY"}


def _by_size(thumbnails: Json) -> list[str]:
    """The largest first. Those without a width come in rising order."""
    sizes = (each for each in thumbnails.values() if "url" in each)
    return [each["url"] for each in sorted(sizes, key=lambda each: each.get("width", 0))][::-1]


def _named(id: str, name: str, handle: str = "") -> Account:
    """A channel as a video or a comment names it."""
    return Account(id, handle or id, channel_url(id), name, locator=id, guessed_handle=not handle)


def read_channel(item: Json) -> Account:
    snippet, counts = item["snippet"], item.get("statistics", {})
    account = _named(item["id"], snippet["title"], snippet.get("customUrl", "").removeprefix("@"))
    account.description, account.location = snippet.get("description", ""), snippet.get("country", "")
    account.avatar = next(iter(_by_size(snippet.get("thumbnails", {}))), "")
    account.post_count = count(counts.get("videoCount"))
    account.follower_count = None if counts.get("hiddenSubscriberCount") else count(counts.get("subscriberCount"))
    account.sent = ("name", "description", "location", "avatar")
    return account


def _video(id: str, channel: str, date: str, text: str) -> Post:
    return dated(Post(id, post_url(id), channel, channel, text=text.strip(), lacks_file=True), date)


def _described(id: str, channel: str, date: str, snippet: Json) -> Post:
    description, thumbnails = snippet.get("description", ""), snippet.get("thumbnails", {})
    post = _video(id, channel, date, snippet["title"] + "\n" + description)
    post.links, post.tags = links_in(description), tags_in(post.text)
    post.mentions = [Mention(handle) for handle in handles_in(post.text)]
    if sizes := _by_size(thumbnails):
        # The largest is at times listed but not served.
        lesser = thumbnails.get("high", {}).get("url", sizes[0])
        post.media = [Media(sizes[0], "image", snippet["title"], "" if lesser == sizes[0] else lesser)]
    return post


def _outline(post: Post) -> Post:
    post.is_outline, post.needs = True, [Ref(NAME, "post", post.id)]
    return post


class Reader:
    """Fills one page. A comment need not name its video, so that is taken from the values that were asked for."""

    def __init__(self, asked: tuple[str, ...]) -> None:
        self.page = Page()
        self.hidden: list[str] = []  # the private and deleted videos that a playlist still lists
        self._video = asked[0].partition(":")[0]
        self._videos = {comment: video for video, _, comment in (value.partition(":") for value in asked)}

    def read(self, items: list[Any]) -> Page:
        read_each(items, self._item, self.page.problems)
        self.page.accounts = list({str(account.id): account for account in self.page.accounts}.values())
        return self.page

    def _item(self, item: Json) -> None:
        readers: dict[str, Callable[[Json], object]] = {
            "channel": self._channel,
            "playlist": lambda item: self.page.refs.append(Ref(NAME, "playlist", item["id"])),
            "playlistItem": self._playlist_item,
            "searchResult": self._hit,
            "video": self._whole_video,
            "commentThread": self._thread,
            "comment": lambda item: self._comment(item, self._videos.get(item["id"], self._video)),
        }
        readers[item["kind"].removeprefix("youtube#")](item)

    def _add(self, post: Post, author: Account | None) -> None:
        self.page.posts.append(post)
        if author:
            self.page.accounts.append(author)

    def _channel(self, item: Json) -> None:
        account = read_channel(item)
        self.page.accounts.append(account)
        self.page.members.append(account.id)

    def _playlist_item(self, item: Json) -> None:
        """Its own id, channel and date are those of the entry in the list. Older replies give no others."""
        snippet, details = item["snippet"], item.get("contentDetails", {})
        id = snippet["resourceId"]["videoId"]
        if not (snippet.get("videoOwnerChannelId") or snippet.get("thumbnails")):
            self.hidden.append(id)
            return
        channel = snippet.get("videoOwnerChannelId") or snippet["channelId"]
        post = _described(id, channel, details.get("videoPublishedAt") or snippet["publishedAt"], snippet)
        name = snippet.get("videoOwnerChannelTitle") or snippet.get("channelTitle", "")
        self._add(_outline(post), _named(channel, name))

    def _hit(self, item: Json) -> None:
        """Its text is escaped and cut short, so no link in it can be trusted."""
        snippet = item["snippet"]
        author = _named(snippet["channelId"], html.unescape(snippet.get("channelTitle", "")))
        if item["id"]["kind"] != "youtube#video":
            self.page.accounts.append(author)
            return
        text = html.unescape(snippet["title"] + "\n" + snippet.get("description", ""))
        self._add(_outline(_video(item["id"]["videoId"], author.id, snippet["publishedAt"], text)), author)

    def _whole_video(self, item: Json) -> None:
        snippet, counts = item["snippet"], item.get("statistics", {})
        post = _described(item["id"], snippet["channelId"], snippet["publishedAt"], snippet)
        post.tags = list(dict.fromkeys([*post.tags, *snippet.get("tags", ())]))
        post.lang = snippet.get("defaultLanguage") or snippet.get("defaultAudioLanguage", "")
        post.like_count, post.reply_count = count(counts.get("likeCount")), count(counts.get("commentCount"))
        post.thread = post.id if post.reply_count else ""
        post.licence = _LICENCES.get(item.get("status", {}).get("license"), "")
        post.withheld_in = item.get("contentDetails", {}).get("regionRestriction", {}).get("blocked", [])
        recording = item.get("recordingDetails", {})
        post.place, where = recording.get("locationDescription", ""), recording.get("location", {})
        point = float(where.get("longitude", 0)), float(where.get("latitude", 0))
        post.point = point if any(point) else None
        self._add(post, _named(post.author_id, snippet.get("channelTitle", "")))

    def _thread(self, item: Json) -> None:
        snippet, replies = item["snippet"], item.get("replies", {}).get("comments", [])
        video = snippet.get("videoId") or self._video
        if "topLevelComment" in snippet:  # unless it has been erased
            top = self._comment(snippet["topLevelComment"], video)
            top.reply_count = count(snippet.get("totalReplyCount"))
            top.thread = top.id if (top.reply_count or 0) > len(replies) else ""
        read_each(replies, lambda reply: self._comment(reply, video), self.page.problems)

    def _comment(self, item: Json, video: str) -> Post:
        snippet, id = item["snippet"], video + ":" + item["id"]
        shown = read_markup(snippet.get("textDisplay", ""))
        post = dated(Post(id, post_url(id), text=snippet.get("textOriginal") or shown.text), snippet["publishedAt"])
        post.aliases, post.like_count = [item["id"]], count(snippet.get("likeCount"))
        post.reply_to = f"{video}:{snippet['parentId']}" if snippet.get("parentId") else video
        if (edited := iso(seconds(snippet.get("updatedAt") or post.created_at))) > post.created_at:
            post.edited_at = edited
        # YouTube makes links of times, tags and handles too.
        own = (f"{SITE}/watch?v={video}&t=", f"{SITE}/results?", "http://www.youtube.com/results?", f"{SITE}/hashtag/")
        post.links = [PostLink(url) for url in shown.links if not url.startswith(own)] or links_in(post.text)
        post.tags = tags_in(post.text)
        post.media = [Media(snippet["imageUrl"])] if snippet.get("imageUrl") else []
        name, author = snippet.get("authorDisplayName", ""), None
        if channel := snippet.get("authorChannelId", {}).get("value"):
            author = _named(channel, "", name[1:].lower()) if name.startswith("@") else _named(channel, name)
        post.author, post.author_id = (author.handle, author.id) if author else (name, "")
        self._add(post, author)
        return post
