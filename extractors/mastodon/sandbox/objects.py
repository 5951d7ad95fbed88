"""Mastodon's accounts and statuses, as each server shows them."""

import zlib
from html import escape

from socialcrawl.sandbox import (
    Json,
    Message,
    Person,
    stamp,
)

_BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def home(person: Person) -> str:
    return person.handle.partition("@")[2]


def status_id(message: Message, server: str) -> int:
    """Each server has its own id for a post."""
    return (int(message.time * 1000) << 16) + (message.serial + zlib.crc32(server.encode())) % 65536


def opaque(number: int) -> str:
    """As GoToSocial's ids, which sort like the numbers."""
    return "".join(_BASE32[number >> shift & 31] for shift in range(125, -1, -5))


def number_of(id: str) -> int:
    return sum(_BASE32.index(digit) << 5 * place for place, digit in enumerate(id[::-1])) if len(id) == 26 else int(id)


def shown_id(message: Message, server: str) -> str:
    """Servers whose name starts with gts. run GoToSocial."""
    return (opaque if server.startswith("gts.") else str)(status_id(message, server))


def post_url(message: Message) -> str:
    return f"{_profile_url(message.author)}/{shown_id(message, home(message.author))}"


def _profile_url(person: Person) -> str:
    return f"https://{home(person)}/@{person.handle.partition('@')[0]}"


def account(person: Person, server: str) -> Json:
    name, local = person.handle.partition("@")[0], home(person) == server
    made: Json = {
        "id": person.id if local else f"9{person.id}",
        "username": name,
        "acct": name if local else person.handle,
        "url": _profile_url(person),
        "display_name": person.name,
        "note": f"<p>{escape(person.description)}</p>",
        "avatar": person.avatar,
        "fields": [],
    }
    made |= {"noindex": person.opted_out} if local else {}
    made |= {"suspended": True} if person.state == "suspended" else {}
    return made | ({"moved": account(person.moved_to, server)} if person.moved_to else {})


def _file(message: Message, url: str, server: str) -> Json:
    """A server does not keep other servers' files for long, and then offers them through its proxy."""
    if home(message.author) == server:
        return {"url": url, "remote_url": None}
    return {"url": f"https://{server}/media_proxy/{message.serial}/original", "remote_url": url}


def status(message: Message, server: str) -> Json:
    words = [escape(message.text)]
    words += [
        f'<a href="{_profile_url(p)}" class="u-url mention">@<span>{p.handle.partition("@")[0]}</span></a>'
        for p in message.mentions
    ]
    words += [
        f'<a href="https://{server}/tags/{tag}" class="mention hashtag" rel="tag">#<span>{tag}</span></a>'
        for tag in message.tags
    ]
    words += [
        f'<a href="{escape(url)}"><span class="invisible">{url[:8]}</span><span>{escape(url[8:])}</span></a>'
        for url in message.links
    ]
    media = [("image", url) for url in message.images]
    if message.video:
        media.append(("video", message.video))
    return {
        "id": shown_id(message, server),
        "uri": "/statuses/".join(post_url(message).replace("/@", "/users/").rsplit("/", 1)),
        "url": post_url(message),
        "created_at": stamp(message.time),
        "account": account(message.author, server),
        "content": f"<p>{' '.join(words)}</p>",
        "visibility": message.visibility,
        "language": None if message.label == "und" else message.label,
        "in_reply_to_id": message.reply_to and shown_id(message.reply_to, server),
        "replies_count": message.reply_count,
        "mentions": [account(person, server) for person in message.mentions],
        "tags": [{"name": tag, "url": f"https://{server}/tags/{tag}"} for tag in message.tags],
        "media_attachments": [{"id": "1", "type": kind, **_file(message, url, server)} for kind, url in media],
        "reblog": message.repost_of and status(message.repost_of, server),
        "quote": message.quote_of and {"state": "accepted", "quoted_status": status(message.quote_of, server)},
    }
