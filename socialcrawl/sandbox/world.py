"""A made-up population: accounts, posts, short links and sites."""

import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from socialcrawl.sandbox.part import Part
from socialcrawl.sandbox.registry import find_parts

DAY = 24 * 3600


@dataclass(eq=False)
class Person:
    platform: str
    handle: str
    id: str
    name: str = ""
    location: str = ""
    description: str = ""
    state: str = "active"  # or gone, suspended, protected
    opted_out: bool = False
    national: bool = True  # the truth that scope is scored against
    moved_to: "Person | None" = None
    followers: list["Person"] = field(default_factory=list)
    picture: str = ""  # the URL of an avatar of their own choice

    @property
    def avatar(self) -> str:
        return self.picture or f"https://media.sandbox.example/avatars/{self.id.replace(':', '-')}.svg"


@dataclass(eq=False)
class Message:
    author: Person
    time: float
    serial: int
    text: str = ""
    label: str = "da"  # the language that the platform says it is in
    links: list[str] = field(default_factory=list)
    mentions: list[Person] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    video: str = ""
    reply_to: "Message | None" = None
    quote_of: "Message | None" = None
    repost_of: "Message | None" = None
    point: tuple[float, float] | None = None
    country: str = ""
    visibility: str = "public"
    deleted: bool = False
    searchable: bool = True
    hidden: bool = False  # from searches and threads, but only after they have been cut into pages
    dated: float | None = None  # the date that its author gave it, where a platform lets them
    article: str = ""  # a long text with a title on its first line
    national: bool = True
    replies: list["Message"] = field(default_factory=list, repr=False)
    likes: int = 0
    warning: str = ""
    sensitive: bool = False
    poll: dict[str, int] = field(default_factory=dict)  # votes, by option
    alt: str = ""  # of all its images and its video
    link_title: str = ""  # of the card for its first link
    licence: str = ""
    withheld_in: list[str] = field(default_factory=list)
    edited: float | None = None  # when this version was made, if it is not the first

    @property
    def root(self) -> "Message":
        return self.reply_to.root if self.reply_to else self

    @property
    def visible(self) -> bool:
        return not self.deleted and self.author.state == "active"

    @property
    def reply_count(self) -> int:
        return sum(not reply.deleted and reply.visibility in ("public", "unlisted") for reply in self.replies)

    def ancestors(self) -> list["Message"]:
        return [*self.reply_to.ancestors(), self.reply_to] if self.reply_to else []

    def descendants(self) -> list["Message"]:
        return [found for reply in self.replies if reply.visible for found in (reply, *reply.descendants())]

    def matches(self, term: str) -> bool:
        term = term.lower()
        if term.startswith("#"):
            return term[1:] in map(str.lower, self.tags)
        return term in self.text.lower() or term in map(str.lower, self.tags)


@dataclass
class Resource:
    body: bytes = b""
    content_type: str = "text/html; charset=utf-8"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class World:
    """`parts` are added to the installed ones. Each gives the accounts of its platform their ids."""

    def __init__(self, parts: Iterable[type[Part]] = ()) -> None:
        self.parts = find_parts(parts)
        self.people: list[Person] = []
        self.messages: list[Message] = []
        self.resources: dict[str, Resource] = {}
        self.clock_offset = 0.0  # how far the servers' clock is ahead of ours
        self.on_edit: list[Callable[[Message], None]] = []  # each is given every new version
        self._versions: dict[Message, list[Message]] = {}
        self._shares: dict[Message, list[Message]] = {}  # its reposts and quotes
        self._by_author: dict[Person, list[Message]] = {}
        self._by_serial: dict[int, Message] = {}
        self._short: dict[str, str] = {}
        self._serials = itertools.count(1)

    def now(self) -> float:
        return time.time() + self.clock_offset

    def person(self, platform: str, handle: str, **details: object) -> Person:
        id = self.parts.get(platform, Part).person_id(next(self._serials))
        person = Person(platform, handle, id, **details)  # type: ignore[arg-type]
        person.name = person.name or handle.partition("@")[0].partition(".")[0].title()
        self.people.append(person)
        self._by_author[person] = []
        self.image(person.avatar)
        return person

    def post(self, author: Person, text: str = "", ago: float = 120, **details: object) -> Message:
        """`ago` is in seconds."""
        message = Message(author, self.now() - ago, next(self._serials), text, **details)  # type: ignore[arg-type]
        self.messages.append(message)
        self._by_author[author].append(message)
        self._by_serial[message.serial] = message
        if message.reply_to:
            message.reply_to.replies.append(message)
        if shared := message.repost_of or message.quote_of:
            self._shares.setdefault(shared, []).append(message)
        for url in message.images:
            self.image(url)
        return message

    def edit(self, message: Message, text: str, ago: float = 0) -> Message:
        """Gives the new version: the same message, unless its platform gives an edit a new id."""
        message = self.versions(message)[-1]
        moment = max(self.now() - ago, message.edited or message.time)
        if self.parts.get(message.author.platform, Part).edits_get_new_ids:
            message = self._supersede(message, moment)
        message.text, message.edited = text, moment
        for listener in self.on_edit:
            listener(message)
        return message

    def _supersede(self, old: Message, moment: float) -> Message:
        """The new version takes the old one's place in every list. Likes and replies stay with the old."""
        new = replace(old, time=moment, serial=next(self._serials), likes=0, replies=[])
        self._by_serial[new.serial] = new
        self._versions[new] = self._versions.setdefault(old, [old])
        self._versions[new].append(new)
        lists = [self.messages, self._by_author[old.author], old.reply_to.replies if old.reply_to else []]
        for messages in (*lists, self._shares.get(old.quote_of, []) if old.quote_of else []):
            messages[:] = [new if message is old else message for message in messages]
        return new

    def versions(self, message: Message) -> list[Message]:
        """Those that have ids of their own, oldest first."""
        return self._versions.get(message) or [message]

    def stands(self, message: Message) -> bool:
        """Whether it can be seen. Deleting one version deletes them all."""
        return message.visible and not any(version.deleted for version in self._versions.get(message, ()))

    def repost_count(self, message: Message) -> int:
        return sum(share.visible and share.repost_of is message for share in self._shares.get(message, ()))

    def quote_count(self, message: Message) -> int:
        return sum(share.visible and share.quote_of is message for share in self._shares.get(message, ()))

    def posts(self, platform: str, author: Person | None = None) -> list[Message]:
        """Those that can be seen, newest first."""
        pool = self._by_author[author] if author else self.messages
        found = (message for message in pool if message.author.platform == platform and self.stands(message))
        return sorted(found, key=lambda message: (int(message.time * 1000), message.serial), reverse=True)

    def search(self, platform: str, words: str) -> list[Message]:
        candidates = (message for message in self.posts(platform) if message.searchable and not message.repost_of)
        return [message for message in candidates if all(map(message.matches, words.split()))]

    def count(self, author: Person, reposts: bool = True) -> int:
        """Of an account's posts, as its profile says."""
        return sum(not m.deleted and (reposts or not m.repost_of) for m in self._by_author[author])

    def by_serial(self, serial: int) -> Message | None:
        return self._by_serial.get(serial)

    def find(self, platform: str, name: str) -> Person | None:
        name = name.lower()
        named = (p for p in self.people if p.platform == platform and name in (p.handle.lower(), p.id.lower()))
        return next((person for person in named if person.state != "gone"), None)

    def page(self, url: str, body: str, content_type: str = "text/html; charset=utf-8") -> str:
        self.resources[url] = Resource(body.encode(), content_type)
        return url

    def redirect(self, url: str, location: str, status: int = 301) -> str:
        self.resources[url] = Resource(status=status, headers={"Location": location})
        return url

    def image(self, url: str) -> str:
        hue = sum(url.encode()) * 47 % 360
        shapes = (
            f'<rect width="640" height="360" fill="hsl({hue},45%,60%)"/><circle cx="320" cy="180" r="90" fill="#fff8"/>'
        )
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="360"><!-- {url} -->{shapes}</svg>'
        return self.page(url, svg, "image/svg+xml")

    def shorten(self, url: str) -> str:
        """A short link to `url`, on the host of the first part that has a shortener."""
        if url not in self._short:
            host = next((part.shortener for part in self.parts.values() if part.shortener), "short.example")
            self._short[url] = self.redirect(f"https://{host}/Ab{len(self._short):x}Z", url)
        return self._short[url]
