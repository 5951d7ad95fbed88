"""Mastodon's accounts and statuses, as each server shows them."""

import zlib
from html import escape

from socialcrawl.sandbox import (
    DAY,
    Json,
    Message,
    Person,
    World,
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
        "followers_count": len(person.followers),
    }
    made |= {"noindex": person.opted_out} if local else {}
    if person.state == "suspended":
        stand_in = f"https://{server}/avatars/original/missing.png"
        made |= {"suspended": True, "display_name": "", "note": "", "avatar": stand_in}
    return made | ({"moved": account(person.moved_to, server)} if person.moved_to else {})


def _file(message: Message, url: str, server: str) -> Json:
    """A server does not keep other servers' files for long, and then offers them through its proxy."""
    if home(message.author) == server:
        return {"url": url, "remote_url": None}
    return {"url": f"https://{server}/media_proxy/{message.serial}/original", "remote_url": url}


def _poll(message: Message, server: str) -> Json:
    return {
        "id": shown_id(message, server),
        "expires_at": stamp(message.time + DAY),
        "multiple": False,
        "votes_count": sum(message.poll.values()),
        "options": [{"title": title, "votes_count": votes} for title, votes in message.poll.items()],
        "emojis": [],
    }


def _card(message: Message) -> Json | None:
    if not (message.links and message.link_title):
        return None
    return {"url": message.links[0], "title": message.link_title, "description": "", "type": "link", "image": None}


def status(message: Message, server: str, world: World | None = None) -> Json:
    """Only `world` knows of its boosts and quotes."""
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
        "favourites_count": message.likes,
        "reblogs_count": world.repost_count(message) if world else 0,
        "quotes_count": world.quote_count(message) if world else 0,
        "edited_at": message.edited and stamp(message.edited),
        "spoiler_text": message.warning,
        "sensitive": message.sensitive or bool(message.warning),
        "poll": _poll(message, server) if message.poll else None,
        "card": _card(message),
        "mentions": [account(person, server) for person in message.mentions],
        "tags": [{"name": tag, "url": f"https://{server}/tags/{tag}"} for tag in message.tags],
        "media_attachments": [
            {"id": "1", "type": kind, "description": message.alt or None, **_file(message, url, server)}
            for kind, url in media
        ],
        "reblog": message.repost_of and status(message.repost_of, server, world),
        "quote": message.quote_of and _quote(message.quote_of, server, world),
    }


def _quote(quoted: Message, server: str, world: World | None) -> Json:
    if quoted.deleted:
        return {"state": "deleted", "quoted_status": None}
    return {"state": "accepted", "quoted_status": status(quoted, server, world)}
