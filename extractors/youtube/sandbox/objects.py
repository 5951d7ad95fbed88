"""The resources of the Data API, with every part. Their shapes are those of its discovery document."""

from html import escape

from socialcrawl.sandbox import Json, Message, Person, stamp

THUMBNAILS = "i.ytimg.com"
_SIZES = {"default": ("default", 120), "high": ("hqdefault", 480), "maxres": ("maxresdefault", 1280)}
_CUT = 120  # characters of a description that a search gives


def video_id(message: Message) -> str:
    return f"Vid_e-{message.serial:05}"


def comment_id(message: Message) -> str:
    own, parent = f"UgxC{message.serial:06}AaABAg", message.reply_to
    return f"{comment_id(parent)}.{own[3:]}" if parent and parent.reply_to else own


def watch_url(message: Message) -> str:
    return f"https://www.youtube.com/watch?v={video_id(message.root)}" + (
        f"&lc={comment_id(message)}" if message.reply_to else ""
    )


def _date(moment: float) -> str:
    return stamp(int(moment)).replace(".000", "")


def comments_on(message: Message) -> list[Message]:
    return [reply for reply in message.replies if reply.visible]


def channel(person: Person, videos: int) -> Json:
    snippet = {
        "title": person.name,
        "description": person.description,
        "customUrl": f"@{person.handle.lower()}",
        "thumbnails": {"high": {"url": person.avatar, "width": 800, "height": 800}},
    }
    return {
        "kind": "youtube#channel",
        "id": person.id,
        "snippet": snippet | ({"country": person.location} if person.location else {}),
        "contentDetails": {"relatedPlaylists": {"likes": "", "uploads": f"UU{person.id[2:]}"}},
        "statistics": {"subscriberCount": str(len(person.followers)), "videoCount": str(videos)},
    }


def _snippet(message: Message, sizes: int = 3) -> Json:
    title, _, description = message.text.partition("\n")
    words = [description, *message.links, *(f"@{person.handle}" for person in message.mentions)]
    thumbnails = {
        name: {"url": f"https://{THUMBNAILS}/vi/{video_id(message)}/{file}.jpg", "width": width}
        for name, (file, width) in list(_SIZES.items())[:sizes]
    }
    return {
        "publishedAt": _date(message.dated or message.time),
        "channelId": message.author.id,
        "channelTitle": message.author.name,
        "title": title,
        "description": " ".join(filter(None, words)),
        "thumbnails": {"high": {"url": message.images[0], "width": 480}} if message.images else thumbnails,
    }


def video(message: Message, has_comments: bool) -> Json:
    counts = {"viewCount": "7", "likeCount": str(message.likes)}
    where = {"location": {"longitude": message.point[0], "latitude": message.point[1]}} if message.point else {}
    return {
        "kind": "youtube#video",
        "id": video_id(message),
        "snippet": _snippet(message) | {"tags": message.tags, "defaultAudioLanguage": message.label},
        "contentDetails": {"duration": "PT1M"},
        "statistics": counts | ({"commentCount": str(len(message.descendants()))} if has_comments else {}),
        "status": {"privacyStatus": message.visibility, "license": "creativeCommon" if message.licence else "youtube"},
        "recordingDetails": where,
    }


def playlist_item(message: Message, playlist: str, owner: Person, added: float) -> Json:
    id = video_id(message)
    entry = {
        "publishedAt": _date(added),
        "channelId": owner.id,
        "channelTitle": owner.name,
        "playlistId": playlist,
        "resourceId": {"kind": "youtube#video", "videoId": id},
    }
    if message.visible and message.visibility != "private":
        snippet = _snippet(message)
        details = {"videoPublishedAt": snippet["publishedAt"]}
        snippet |= {"videoOwnerChannelId": message.author.id, "videoOwnerChannelTitle": message.author.name}
    else:
        title = "Private video" if message.visible else "Deleted video"
        snippet, details = {"title": title, "description": "This video is unavailable.", "thumbnails": {}}, {}
    return {
        "kind": "youtube#playlistItem",
        "id": f"UExPVTJY{message.serial}",
        "snippet": snippet | entry,
        "contentDetails": {"videoId": id} | details,
        "status": {"privacyStatus": message.visibility if message.visible else "privacyStatusUnspecified"},
    }


def hit(message: Message) -> Json:
    snippet = _snippet(message, sizes=2)
    description = snippet["description"]
    cut = description[:_CUT] + " ..." if len(description) > _CUT else description
    return {
        "kind": "youtube#searchResult",
        "id": {"kind": "youtube#video", "videoId": video_id(message)},
        "snippet": snippet | {"title": escape(snippet["title"]).replace("&#x27;", "&#39;"), "description": cut},
    }


def comment(message: Message, in_thread: bool) -> Json:
    """It names its video only inside a thread."""
    links = (f'<a href="{escape(url)}">{escape(url)}</a>' for url in message.links)
    snippet = {
        "authorDisplayName": f"@{message.author.handle}",
        "authorChannelId": {"value": message.author.id},
        "textDisplay": " ".join([escape(message.text), *links]),
        "textOriginal": " ".join([message.text, *message.links]),
        "likeCount": message.likes,
        "publishedAt": _date(message.time),
        "updatedAt": _date(message.edited or message.time),
    }
    if in_thread:
        snippet["videoId"] = video_id(message.root)
    if message.reply_to and message.reply_to.reply_to:
        snippet["parentId"] = comment_id(message.reply_to)
    if message.images:
        snippet["imageUrl"] = message.images[0]
    return {"kind": "youtube#comment", "id": comment_id(message), "snippet": snippet}


def thread(message: Message) -> Json:
    replies = comments_on(message)
    snippet = {"videoId": video_id(message.root), "topLevelComment": comment(message, True), "isPublic": True}
    shown = {"replies": {"comments": [comment(reply, True) for reply in replies[:5]]}} if replies else {}
    return {
        "kind": "youtube#commentThread",
        "id": comment_id(message),
        "snippet": snippet | {"totalReplyCount": len(replies)},
    } | shown
