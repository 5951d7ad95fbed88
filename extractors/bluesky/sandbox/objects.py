"""Bluesky's profiles, posts and threads, as the lexicons describe them."""

from socialcrawl.sandbox import Json, Message, Person, World, stamp

CID = "bafyreie5737gdxlw5i64vzichcalba3z2v5n6icifvx5xytvske7mr3hpm"
EMBED, FEED = "app.bsky.embed.", "app.bsky.feed.defs#"
_LABEL = "graphic-media"


def uri(message: Message) -> str:
    return f"at://{message.author.id}/app.bsky.feed.post/3k{message.serial}"


def basic_profile(person: Person) -> Json:
    label = {"src": person.id, "uri": f"at://{person.id}", "val": "!no-unauthenticated", "cts": stamp(0)}
    basics = {"did": person.id, "handle": person.handle, "displayName": person.name, "avatar": person.avatar}
    return basics | {"labels": [label] if person.opted_out else []}


def profile(person: Person) -> Json:
    return basic_profile(person) | ({"description": person.description} if person.description else {})


def _card(message: Message) -> Json:
    return {"uri": message.links[0], "title": message.link_title, "description": ""}


def record(message: Message) -> Json:
    text, facets = message.text, []
    words = [(f"@{person.handle}", "mention", {"did": person.id}) for person in message.mentions]
    words += [(f"#{tag}", "tag", {"tag": tag}) for tag in message.tags]
    words += [(url.partition("//")[2][:20] + "...", "link", {"uri": url}) for url in message.links]
    for word, kind, details in words:
        text += f" {word}"
        span = {"byteStart": len(text.encode()) - len(word.encode()), "byteEnd": len(text.encode())}
        facets.append({"index": span, "features": [{"$type": f"app.bsky.richtext.facet#{kind}", **details}]})
    made: Json = {"$type": "app.bsky.feed.post", "text": text, "createdAt": stamp(message.time), "facets": facets}
    if message.label != "und":
        made["langs"] = [message.label]
    if blobs := [url.rpartition("/")[2].partition("@")[0] for url in message.images if "/feed_fullsize/" in url]:
        blob = {"$type": "blob", "mimeType": "image/jpeg", "size": 1}
        made["embed"] = {
            "$type": f"{EMBED}images",
            "images": [{"alt": message.alt, "image": blob | {"ref": {"$link": cid}}} for cid in blobs],
        }
    elif message.links and message.link_title and not (message.images or message.video):
        made["embed"] = {"$type": f"{EMBED}external", "external": _card(message)}
    if message.sensitive:
        made["labels"] = {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": _LABEL}]}
    if message.reply_to:
        made["reply"] = {
            "root": {"uri": uri(message.root), "cid": CID},
            "parent": {"uri": uri(message.reply_to), "cid": CID},
        }
    return made


def _embed(message: Message, world: World) -> Json | None:
    media: Json | None = None
    if len(message.images) > 4:
        shape = {"$type": f"{EMBED}gallery#viewImage", "alt": message.alt, "aspectRatio": {"width": 16, "height": 9}}
        media = {
            "$type": f"{EMBED}gallery#view",
            "items": [shape | {"fullsize": url, "thumbnail": url} for url in message.images],
        }
    elif message.images:
        media = {
            "$type": f"{EMBED}images#view",
            "images": [{"fullsize": url, "thumb": url, "alt": message.alt} for url in message.images],
        }
    elif message.video:
        media = {"$type": f"{EMBED}video#view", "cid": CID, "playlist": message.video}
        media |= {"alt": message.alt} if message.alt else {}
    elif message.links:
        media = {"$type": f"{EMBED}external#view", "external": _card(message)}
    if not (quoted := message.quote_of):
        return media
    inner = {"$type": f"{EMBED}record#viewNotFound", "uri": uri(quoted), "notFound": True}
    if quoted.visible:
        inner = _basics(quoted, world) | {
            "$type": f"{EMBED}record#viewRecord",
            "value": record(quoted),
            "embeds": [*filter(None, [_embed(quoted, world)])],
        }
    quote = {"$type": f"{EMBED}record#view", "record": inner}
    return {"$type": f"{EMBED}recordWithMedia#view", "record": quote, "media": media} if media else quote


def _basics(message: Message, world: World) -> Json:
    label = {"src": message.author.id, "uri": uri(message), "cid": CID, "val": _LABEL, "cts": stamp(message.time)}
    return {
        "uri": uri(message),
        "cid": CID,
        "author": basic_profile(message.author),
        "indexedAt": stamp(message.time),
        "replyCount": message.reply_count,
        "repostCount": world.repost_count(message),
        "likeCount": message.likes,
        "quoteCount": world.quote_count(message),
        "labels": [label] if message.sensitive else [],
    }


def view(message: Message, world: World) -> Json:
    embed = _embed(message, world)
    return _basics(message, world) | {"record": record(message)} | ({"embed": embed} if embed else {})


def feed_item(message: Message, world: World) -> Json:
    if not message.repost_of:
        return {"post": view(message, world)}
    reason = {"$type": f"{FEED}reasonRepost", "by": basic_profile(message.author), "indexedAt": stamp(message.time)}
    return {"post": view(message.repost_of, world), "reason": reason}


def thread(message: Message, world: World, depth: int, height: int) -> Json:
    if not message.visible:
        return {"$type": f"{FEED}notFoundPost", "uri": uri(message), "notFound": True}
    node: Json = {"$type": f"{FEED}threadViewPost", "post": view(message, world)}
    if height and message.reply_to:
        node["parent"] = thread(message.reply_to, world, 0, height - 1)
    if depth:
        node["replies"] = [thread(answer, world, depth - 1, 0) for answer in message.replies if not answer.hidden]
    return node
