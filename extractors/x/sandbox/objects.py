"""X's posts and users, with only the fields and expansions that a call asks for."""

from collections.abc import Mapping
from html import escape

from socialcrawl.sandbox import (
    DAY,
    Json,
    Message,
    Person,
    World,
    stamp,
)

_RENAMED = {
    "note_tweet": "note_post",
    "referenced_tweets": "referenced_posts",
    "edit_history_tweet_ids": "edit_history_post_ids",
    "tweets": "posts",
    "retweet_count": "repost_count",
}


def post_id(message: Message) -> int:
    return (int(message.time * 1000) - 1288834974657 << 22) + message.serial


def post_url(message: Message) -> str:
    return f"https://twitter.com/{message.author.handle}/status/{post_id(message)}"


def user(person: Person, world: World) -> Json:
    return {
        "public_metrics": {"tweet_count": world.count(person), "followers_count": len(person.followers)},
        "id": person.id,
        "username": person.handle,
        "name": person.name,
        "description": person.description,
        "profile_image_url": person.avatar,
        "protected": person.state == "protected",
    } | ({"location": person.location} if person.location else {})


def _references(message: Message) -> dict[str, Message]:
    kinds = {"replied_to": message.reply_to, "quoted": message.quote_of, "retweeted": message.repost_of}
    return {kind: other for kind, other in kinds.items() if other}


def _media(message: Message) -> list[Json]:
    items: list[Json] = [{"type": "photo", "url": url} for url in message.images]
    if message.video:
        variants = [{"bit_rate": 832000, "content_type": "video/mp4", "url": message.video}]
        items.append({"type": "video", "variants": variants})
    alt = {"alt_text": message.alt} if message.alt else {}
    return [item | alt | {"media_key": f"3_{message.serial}{n}"} for n, item in enumerate(items)]


def _poll(message: Message) -> Json:
    options = [{"position": n, "label": label, "votes": message.poll[label]} for n, label in enumerate(message.poll, 1)]
    return {"id": str(post_id(message) + 1), "options": options, "end_datetime": stamp(int(message.time) + DAY)}


def _attachments(message: Message) -> Json:
    keys = {"media_keys": [item["media_key"] for item in _media(message)]} if _media(message) else {}
    return keys | ({"poll_ids": [_poll(message)["id"]]} if message.poll else {})


class Renderer:
    def __init__(self, world: World, query: Mapping[str, str]) -> None:
        self._world = world
        self._names = _RENAMED if "post.fields" in query else {}
        self._expansions = query.get("expansions", "").split(",")
        fields = (query.get("post.fields") or query.get("tweet.fields", "")).split(",")
        self._asked = {"id", "text", "edit_history_tweet_ids", "edit_history_post_ids", *fields}
        self._asked |= {expansion.partition(".")[0] for expansion in self._expansions}

    def page(self, messages: list[Message]) -> Json:
        if not messages:
            return {}
        asked = self._expansions
        others = [other for message in messages for other in _references(message).values() if self._world.stands(other)]
        others = list(dict.fromkeys(others)) if {"referenced_tweets.id", "referenced_posts"} & {*asked} else []

        def expanded_by(field: str) -> list[Message]:
            own = messages if field in asked else []
            return own + (others if f"referenced_tweets.id.{field}" in asked else [])

        authored, pictured = expanded_by("author_id"), expanded_by("attachments.media_keys")
        pictured = [message for message in pictured if not message.article or "article.media_entities" in asked]
        countries = {message.country for message in messages if message.country and "geo.place_id" in asked}
        includes = {
            self._names.get("tweets", "tweets"): [self.post(other) for other in others],
            "users": [user(person, self._world) for person in dict.fromkeys(message.author for message in authored)],
            "media": [item for message in pictured for item in _media(message)],
            "polls": [_poll(message) for message in messages if message.poll and "attachments.poll_ids" in asked],
            "places": [{"id": code, "country_code": code, "full_name": code} for code in countries],
        }
        includes = {name: objects for name, objects in includes.items() if objects}
        return {"data": [self.post(message) for message in messages]} | ({"includes": includes} if includes else {})

    def post(self, message: Message) -> Json:
        id = str(post_id(message))
        text, entities = self._text(message)
        geo: Json = {"place_id": message.country} if message.country else {}
        if message.point:
            geo["coordinates"] = {"type": "Point", "coordinates": message.point}
        post: Json = {
            "id": id,
            "edit_history_tweet_ids": [str(post_id(version)) for version in self._world.versions(message)],
            "author_id": message.author.id,
            "username": message.author.handle,
            "conversation_id": str(post_id(message.root)),
            "created_at": stamp(int(message.time)),
            "lang": (message.repost_of or message).label,
            "public_metrics": self._metrics(message),
            "possibly_sensitive": (message.repost_of or message).sensitive,
            "withheld": {"copyright": False, "country_codes": message.withheld_in} if message.withheld_in else {},
            "referenced_tweets": [{"type": kind, "id": str(post_id(m))} for kind, m in _references(message).items()],
            "attachments": _attachments(message),
            "geo": geo,
        }
        if message.article:  # the post itself is only a link to it
            title, _, body = message.article.partition("\n")
            cover, *inside = [item["media_key"] for item in _media(message)] or [""]
            post["article"] = {"title": title, "plain_text": body, "cover_media": cover, "media_entities": inside}
            post["attachments"], url = {}, f"http://x.com/i/article/{message.serial}"
            text = self._world.shorten(url)
            entities = {"urls": [{"start": 0, "end": len(text), "url": text, "expanded_url": url}]}
        limit = 140 if message.repost_of else 280
        if len(text) > limit:
            if not message.repost_of:
                post["note_tweet"] = {"text": text, "entities": entities}
            text = text[: limit - 1] + "…"
            entities = {kind: [e for e in found if e["end"] < limit] for kind, found in entities.items()}
        post |= {"text": text, "entities": {kind: found for kind, found in entities.items() if found}}
        renamed = {self._names.get(name, name): value for name, value in post.items()}
        always = ("text", "possibly_sensitive")
        return {name: value for name, value in renamed.items() if name in self._asked and (value or name in always)}

    def _metrics(self, message: Message) -> Json:
        """A repost has the original's count of reposts."""
        return {
            self._names.get("retweet_count", "retweet_count"): self._world.repost_count(message.repost_of or message),
            "reply_count": message.reply_count,
            "like_count": message.likes,
            "quote_count": self._world.quote_count(message),
        }

    def _text(self, message: Message) -> tuple[str, dict[str, list[Json]]]:
        entities: dict[str, list[Json]] = {"mentions": [], "hashtags": [], "urls": []}
        text = "RT" if message.repost_of else ""

        def add(word: str, kind: str = "", **details: str) -> None:
            nonlocal text
            text = f"{text} {word}".lstrip()
            if kind:
                entities[kind].append({"start": len(text) - len(word), "end": len(text), **details})

        if original := message.repost_of:
            add(f"@{original.author.handle}:", "mentions", username=original.author.handle, id=original.author.id)
            message = original
        add(escape(message.text, quote=False))
        for person in message.mentions:
            add(f"@{person.handle}", "mentions", username=person.handle, id=person.id)
        for tag in message.tags:
            add(f"#{tag}", "hashtags", tag=tag)
        own = [f"{post_url(message)}/photo/1"] if _media(message) else []
        for url in (*message.links, *own, *([post_url(message.quote_of)] if message.quote_of else [])):
            short = self._world.shorten(url)
            card = {"title": message.link_title} if message.link_title and url in message.links[:1] else {}
            add(short, "urls", url=short, expanded_url=url, display_url=url.partition("//")[2][:26], **card)
        return text, entities
