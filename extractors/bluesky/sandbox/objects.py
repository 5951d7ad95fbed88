"""Bluesky's profiles, posts and threads, as the lexicons describe them."""

from socialcrawl.sandbox import Json, Message, Person, stamp

CID = "bafyreie5737gdxlw5i64vzichcalba3z2v5n6icifvx5xytvske7mr3hpm"
EMBED, FEED = "app.bsky.embed.", "app.bsky.feed.defs#"


def uri(message: Message) -> str:
    return f"at://{message.author.id}/app.bsky.feed.post/3k{message.serial}"


def profile(person: Person) -> Json:
    label = {"src": person.id, "uri": f"at://{person.id}", "val": "!no-unauthenticated", "cts": stamp(0)}
    basics = {"did": person.id, "handle": person.handle, "displayName": person.name, "avatar": person.avatar}
    return basics | {"labels": [label] if person.opted_out else []}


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
            "images": [{"alt": "", "image": blob | {"ref": {"$link": cid}}} for cid in blobs],
        }
    if message.reply_to:
        made["reply"] = {
            "root": {"uri": uri(message.root), "cid": CID},
            "parent": {"uri": uri(message.reply_to), "cid": CID},
        }
    return made


def _embed(message: Message) -> Json | None:
    media: Json | None = None
    if len(message.images) > 4:
        shape = {"$type": f"{EMBED}gallery#viewImage", "alt": "", "aspectRatio": {"width": 16, "height": 9}}
        media = {
            "$type": f"{EMBED}gallery#view",
            "items": [shape | {"fullsize": url, "thumbnail": url} for url in message.images],
        }
    elif message.images:
        media = {
            "$type": f"{EMBED}images#view",
            "images": [{"fullsize": url, "thumb": url, "alt": ""} for url in message.images],
        }
    elif message.video:
        media = {"$type": f"{EMBED}video#view", "cid": CID, "playlist": message.video}
    elif message.links:
        media = {
            "$type": f"{EMBED}external#view",
            "external": {"uri": message.links[0], "title": "", "description": ""},
        }
    if not (quoted := message.quote_of):
        return media
    inner = {"$type": f"{EMBED}record#viewNotFound", "uri": uri(quoted), "notFound": True}
    if quoted.visible:
        inner = _basics(quoted) | {
            "$type": f"{EMBED}record#viewRecord",
            "value": record(quoted),
            "embeds": [*filter(None, [_embed(quoted)])],
        }
    quote = {"$type": f"{EMBED}record#view", "record": inner}
    return {"$type": f"{EMBED}recordWithMedia#view", "record": quote, "media": media} if media else quote


def _basics(message: Message) -> Json:
    return {"uri": uri(message), "cid": CID, "author": profile(message.author), "indexedAt": stamp(message.time)}


def view(message: Message) -> Json:
    embed = _embed(message)
    return (
        _basics(message)
        | {"record": record(message), "replyCount": message.reply_count}
        | ({"embed": embed} if embed else {})
    )


def feed_item(message: Message) -> Json:
    if not message.repost_of:
        return {"post": view(message)}
    reason = {"$type": f"{FEED}reasonRepost", "by": profile(message.author), "indexedAt": stamp(message.time)}
    return {"post": view(message.repost_of), "reason": reason}


def thread(message: Message, depth: int, height: int) -> Json:
    if not message.visible:
        return {"$type": f"{FEED}notFoundPost", "uri": uri(message), "notFound": True}
    node: Json = {"$type": f"{FEED}threadViewPost", "post": view(message)}
    if height and message.reply_to:
        node["parent"] = thread(message.reply_to, 0, height - 1)
    if depth:
        node["replies"] = [thread(answer, depth - 1, 0) for answer in message.replies if not answer.hidden]
    return node
