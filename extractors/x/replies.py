"""Reads API v2 replies, under the classic field names and those of 2026."""

import re
from typing import Any

from msgspec.structs import replace

from socialcrawl.plugin import Account, Media, Mention, Page, Poll, Post, PostLink, Ref, iso, read_each, seconds

from ..values import listed
from .addresses import NAME, post_url

POST_PRICE = 0.005
USER_PRICE = 0.010
# At worst a post brings its author, and a quoted and a replied-to post with theirs.
WORST_POST_PRICE = 3 * (POST_PRICE + USER_PRICE)
NOT_FOUND = "not found"

Json = dict[str, Any]
_SMALL_AVATAR = re.compile(r"_normal(?=(\.\w+)?$)")
_PHOTO = re.compile(r"https://pbs\.twimg\.com/media/([\w-]+)(?:\.(\w+)(?::\w+|\?.*)?|\?(?:.*&)?format=(\w+).*)")
_ARTICLE = re.compile(r"https?://(?:x|twitter)\.com/i/article/")
_OLD_CODES = {"iw": "he", "in": "id"}
_EPOCH = 1288834974657  # of ids, in milliseconds


def _by(key: str, entries: Any) -> dict[str, Json]:
    return {
        entry[key]: entry for entry in listed(entries) if isinstance(entry, dict) and isinstance(entry.get(key), str)
    }


def _withheld_in(entry: Json) -> list[str]:
    return list((entry.get("withheld") or {}).get("country_codes") or ())


def _time_of(id: str) -> str:
    return iso(((int(id) >> 22) + _EPOCH) // 1000)


def read_account(user: Json) -> Account:
    metrics = user.get("public_metrics") or {}
    # X leaves out an empty location. The other two are always there, if the call asked for the whole profile.
    whole = "description" in user and "profile_image_url" in user
    return Account(
        id=user["id"],
        handle=user["username"],
        url=f"https://x.com/{user['username']}",
        name=user.get("name") or "",
        description=user.get("description") or "",
        location=user.get("location") or "",
        avatar=_SMALL_AVATAR.sub("", user.get("profile_image_url") or ""),
        locator=user["id"],
        protected=bool(user.get("protected")),
        post_count=metrics.get("tweet_count", metrics.get("post_count")),
        follower_count=metrics.get("followers_count"),
        following_count=metrics.get("following_count"),
        withheld_in=_withheld_in(user),
        sent=("name", "description", "location", "avatar") if whole else (),
    )


def _billed(posts: list[Any], users: list[Any], user_kind: str = "user") -> Page:
    """An empty page with their price. X bills each once in a UTC day, however often it is sent."""
    page = Page()
    for kind, entries, price in (("post", posts, POST_PRICE), (user_kind, users, USER_PRICE)):
        for entry in entries:
            id = entry.get("id") if isinstance(entry, dict) else None
            if not isinstance(id, str):
                page.cost += price
            elif (name := f"{kind} {id}") not in page.daily:
                page.cost += price
                page.daily[name] = price
    return page


def read_accounts(body: Json, followers: bool = False) -> Page:
    users = listed(body.get("data"))
    page = _billed([], users, "follower" if followers else "user")
    page.accounts = read_each(users, read_account, page.problems)
    page.members = [account.id for account in page.accounts]
    return page


def read_posts(body: Json, author_id: str = "") -> Page:
    """`author_id` is whose timeline this is, if it is one."""
    includes = body.get("includes") or {}
    own, along = listed(body.get("data")), listed(includes.get("tweets") or includes.get("posts"))
    users = listed(includes.get("users"))
    reader = PostReader(includes)
    page = _billed([*own, *along], users)
    page.posts = read_each(own, lambda entry: reader.read(entry, author_id), page.problems)
    page.context = read_each(along, reader.read, page.problems)
    page.accounts = read_each(users, read_account, page.problems)
    if "posts" in includes:  # the 2026 names cannot expand the media of a quoted or reposted post
        entries = _by("id", along)
        for post in page.context:
            if not post.media and (entries[post.id].get("attachments") or {}).get("media_keys"):
                post.needs = [Ref(NAME, "media", post.id)]
    entries = _by("id", own)
    for post in page.posts:
        keys = (entries[post.id].get("attachments") or {}).get("media_keys")
        if keys and not post.repost_of and not all(map(reader.has_media, keys)):  # an expansion can fail by itself
            post.needs = [Ref(NAME, "media", post.id)]
    return page


class PostReader:
    def __init__(self, includes: Json) -> None:
        self._users = _by("id", includes.get("users"))
        self._ids = {str(user.get("username")).lower(): id for id, user in self._users.items()}
        self._media = _by("media_key", includes.get("media"))
        self._places = _by("id", includes.get("places"))
        self._polls = _by("id", includes.get("polls"))

    def has_media(self, key: str) -> bool:
        return key in self._media

    def read(self, entry: Json, author_id: str = "") -> Post:
        id, author_id = entry["id"], entry.get("author_id") or author_id
        user = self._users.get(author_id)
        author = (user.get("username") if user else entry.get("username")) or ""
        note = entry.get("note_tweet") or entry.get("note_post") or {}
        text = note.get("text") or entry.get("text") or ""
        if "&" in text:
            text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
        created, lang = entry.get("created_at"), entry.get("lang") or ""
        post = Post(id, post_url(author, id), author, author_id, created or "", text)
        post.lang, post.position = _OLD_CODES.get(lang, lang), int(id)
        # A long post's own entities lack its media link, and the short form's lack everything past the cut.
        for entities in (note.get("entities"), entry.get("entities")):
            if entities:
                _add_entities(post, entities)
        # Older replies give no id with a mention. Knowing it spares a lookup.
        post.mentions = [m if m.id else Mention(m.handle, self._ids.get(m.handle.lower(), "")) for m in post.mentions]
        for reference in entry.get("referenced_tweets") or entry.get("referenced_posts") or ():
            if reference["type"] == "quoted":
                post.quote_of = reference["id"]
            elif reference["type"] == "replied_to":
                post.reply_to = reference["id"]
            elif reference["type"] in ("retweeted", "reposted"):
                post.repost_of = reference["id"]
        if post.repost_of and post.mentions:  # its text starts with "RT @author:"
            post.repost_author = post.mentions[0]
        if not post.repost_of:  # a repost repeats the original's poll and its count of reposts
            self._add_counts(post, entry)
        if not post.repost_of and (post.reply_to or post.reply_count):
            post.thread = entry.get("conversation_id") or ""
        versions = entry.get("edit_history_tweet_ids") or entry.get("edit_history_post_ids") or [id]
        if versions[0] != id:  # its `created_at` is the time of the edit
            post.edit_of, post.created_at = versions[0], _time_of(versions[0])
            post.edited_at = iso(seconds(created)) if created else _time_of(id)
        post.sensitive, post.withheld_in = bool(entry.get("possibly_sensitive")), _withheld_in(entry)
        later = [Ref(NAME, "post", versions[-1])] if versions[-1] != id else []
        keys = list((entry.get("attachments") or {}).get("media_keys") or ())
        if article := entry.get("article"):
            keys += _add_article(post, article)
        elif " " not in text and not post.repost_of and any(_ARTICLE.match(link.url) for link in post.links):
            post.needs = [Ref(NAME, "post", id)]  # the call did not ask for its article
        post.needs += later
        for key in dict.fromkeys(keys):
            post.media += _media(self._media.get(key, {}))
        if geo := entry.get("geo"):
            place = self._places.get(geo.get("place_id"), {})
            post.place, post.country = place.get("full_name") or "", place.get("country_code") or ""
            if point := (geo.get("coordinates") or {}).get("coordinates"):
                post.point = float(point[0]), float(point[1])
        return post

    def _add_counts(self, post: Post, entry: Json) -> None:
        metrics = entry.get("public_metrics") or {}
        post.reply_count, post.like_count = metrics.get("reply_count"), metrics.get("like_count")
        post.repost_count = metrics.get("retweet_count", metrics.get("repost_count"))
        post.quote_count = metrics.get("quote_count")
        # The poll of a quoted or replied-to post is not expanded. A malformed one does not cost the post.
        ids = (entry.get("attachments") or {}).get("poll_ids") or ()
        post.poll = next(iter(read_each(ids, lambda id: _poll(self._polls[id]), [])), None)


def _poll(poll: Json) -> Poll:
    options, end = sorted(poll["options"], key=lambda option: option["position"]), poll.get("end_datetime")
    labels, votes = tuple(option["label"] for option in options), tuple(int(option["votes"]) for option in options)
    return Poll(labels, votes, iso(seconds(end)) if end else "")


def article_text(article: Json) -> str:
    body = article.get("plain_text") or article.get("text") or article.get("preview_text")
    return "\n\n".join(filter(None, (article.get("title"), body)))


def _add_article(post: Post, article: Json) -> list[str]:
    """Gives the keys of its media."""
    post.text = article_text(article) or post.text
    post.links = [link for link in post.links if not _ARTICLE.match(link.url)]
    entities = article.get("entities") or {}
    urls = (each.get("expanded_url") or each.get("url") or each.get("text") for each in entities.get("urls") or ())
    post.links += [PostLink(url) for url in urls if url]
    post.mentions += [Mention(each["username"]) for each in entities.get("mentions") or () if each.get("username")]
    media = [*listed(article.get("cover_media")), *listed(article.get("media_entities"))]
    return [each["media_key"] if isinstance(each, dict) else each for each in media]


def _add_entities(post: Post, entities: Json) -> None:
    for entity in entities.get("urls") or ():
        short = entity.get("url") or ""
        url = entity.get("expanded_url") or short
        final, title = entity.get("unwound_url") or "", entity.get("title") or ""
        if not url or url.endswith("…") or short.endswith("…"):
            continue
        known = next((n for n, link in enumerate(post.links) if (link.short or link.url) == (short or url)), None)
        if known is None:
            post.links.append(PostLink(url, "" if short == url else short, "" if final == url else final, title))
        elif title:
            post.links[known] = replace(post.links[known], title=title)
    for entity in entities.get("mentions") or ():
        if all(known.handle != entity["username"] for known in post.mentions):
            post.mentions.append(Mention(entity["username"], entity.get("id") or ""))
    post.tags += [entity["tag"] for entity in entities.get("hashtags") or () if entity["tag"] not in post.tags]


def _original(url: str, alt: str) -> Media:
    """The API names a copy that is at most 1,200 pixels wide."""
    if photo := _PHOTO.fullmatch(url):
        plain = f"https://pbs.twimg.com/media/{photo[1]}.{photo[2] or photo[3]}"
        return Media(f"{plain}?name=orig", "image", alt, plain)
    return Media(url, "image", alt)


def _media(item: Json) -> list[Media]:
    still, alt = item.get("url") or item.get("preview_image_url"), item.get("alt_text") or ""
    found = [_original(still, alt)] if still else []
    if videos := [variant for variant in item.get("variants") or () if variant.get("content_type") == "video/mp4"]:
        found.append(Media(max(videos, key=lambda variant: variant.get("bit_rate", 0))["url"], "video", alt))
    return found


def error_type(error: Json) -> str:
    """The last segment of the type URI, whose host varies."""
    return str(error.get("type", "")).rpartition("/")[2]


def absence(error: Json) -> str:
    """Why an account or a post is not there. Empty for an error that does not say."""
    detail = str(error.get("detail", ""))
    if "suspended" in detail:
        return "suspended"
    if error_type(error) == "not-authorized-for-resource":
        return "protected"
    return NOT_FOUND if error_type(error) == "resource-not-found" else ""
