"""The made-up world behind fixtures/format-1.tar.gz, and ways to open that collection.

scripts/make_format_1_fixture.py imports this under the release that wrote format 1. Ids come from the order and the
times of the calls below, so any change to `Story` above `newest` needs a new fixture.
"""

import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from socialcrawl.sandbox import Resource

FIXTURE = Path(__file__).parent / "fixtures/format-1.tar.gz"
HOME = Path("/srv/archive")  # where the collection was made, and so the start of every path on record
HOUR = 3600
# The clock at each step. It is long past, so X's search window has closed whenever the tests run.
FIRST = 1_741_600_000  # 2025-03-10
STREAMED, CARED_FOR, INTERRUPTED = (FIRST + hours * HOUR for hours in (24, 48, 72))

SITE, MOVED, PRIVATE = "https://site.example/", "http://old.example/", "https://site.example/private/"
BROKEN, NEW_SITE = "https://broken.example/", "https://new.example/"
ARTICLE, LATER_ARTICLE, GERMAN = "https://avis.example/havn", "https://avis.example/bro", "https://zeitung.example/"
WITHDRAWN_ACCOUNT = "https://x.com/bo"
SEEDS = f"""seed,party
@anna,Green
@bo,Blue
@carl.bsky.social,Green
@dorte@social.example,Red
x search #dkpol,
bluesky search klima,
{SITE},
{MOVED},
{PRIVATE},
{BROKEN},
"""
LATER_SEEDS = f"{SEEDS}@frida@other.example,Red\n{NEW_SITE},\n"
DANISH = "vi skal have en bedre plan for byen, og det kan ikke vente til næste år"
SWEDISH = "jag tycker att vi behöver en bättre plan för staden, och det är bråttom"


class Story:
    """Each method adds what happened before one step. A post's first word is its name."""

    def __init__(self, world):
        self.world, self.posts = world, {}

    @classmethod
    def until_the_kill(cls, world):
        story = cls(world)
        for step in (story.first, story.streamed, story.deleted, story.later):
            step()
        return story

    def post(self, name, author, moment, text=DANISH, **details):
        post = self.posts[name] = self.world.post(author, f"{name} {text}", **details)
        post.time = float(moment)
        if author.platform == "x":  # short links are numbered as they are first asked for
            for url in (*post.links, self.x_url(name), self.x_url(name) + "/photo/1"):
                self.world.shorten(url)
        return post

    def x_url(self, name):
        post = self.posts[name]
        id = (int(post.time * 1000) - 1288834974657 << 22) + post.serial
        return f"https://twitter.com/{post.author.handle}/status/{id}"

    def page(self, url, text=DANISH, more=""):
        return self.world.page(url, f"<title>{url}</title><p>{text}. {text}.</p>{more}")

    def first(self):
        world, start = self.world, FIRST - 10 * HOUR
        self.anna, self.bo = world.person("x", "anna", location="Aarhus"), world.person("x", "bo")
        self.carl = world.person("bluesky", "carl.bsky.social")
        self.dorte = world.person("mastodon", "dorte@social.example")
        self.page(SITE, more=f'<img src="{world.image(SITE + "logo.svg")}">')
        world.page(SITE + "robots.txt", "User-agent: *\nDisallow: /private/\n", "text/plain")
        self.page(PRIVATE)
        world.redirect(MOVED, self.page(SITE + "moved"))
        world.resources[BROKEN] = Resource(b"down", status=503)
        self.page(ARTICLE)
        self.page(GERMAN, "Wir brauchen einen besseren Plan für die Stadt, und das kann nicht warten. " * 6)
        for author, handle in ((self.anna, "eva"), (self.carl, "eva.bsky.social"), (self.dorte, "eva@social.example")):
            name, other = author.platform, world.person(author.platform, handle)
            image = f"https://media.sandbox.example/{name}.svg"
            original = self.post(f"{name}-original", other, start)
            own = self.post(f"{name}-media", author, start + 60, images=[image], links=[ARTICLE])
            self.post(f"{name}-repost", author, start + 120, repost_of=original)
            self.post(f"{name}-quote", author, start + 180, quote_of=original, mentions=[other] * (name == "x"))
            self.post(f"{name}-reply", author, start + 240, reply_to=own)
        self.post("x-found", world.person("x", "gorm"), start + 300, tags=["dkpol"], links=[GERMAN])
        self.post("x-swedish", world.person("x", "sven"), start + 360, SWEDISH, label="sv", tags=["dkpol"])
        self.post(
            "bluesky-swedish",
            world.person("bluesky", "sven.bsky.social"),
            start + 360,
            SWEDISH,
            label="sv",
            tags=["klima"],
        )
        self.post("deleted", self.carl, start + 420)
        self.post("withdrawn-post", self.anna, start + 480, images=["https://media.sandbox.example/withdrawn.svg"])
        self.post("withdrawn-account", self.bo, start + 540)

    def streamed(self):
        names = ("stream-before", "stream-missed", "stream-after")
        return [self.post(name, self.dorte, STREAMED + n, tags=["vejr"]) for n, name in enumerate(names, 1)]

    def deleted(self):
        self.posts["deleted"].deleted = True

    def later(self):
        moment = INTERRUPTED - HOUR
        self.post("later-committed", self.dorte, moment)
        self.post("later-uncommitted", self.anna, moment, links=[self.page(LATER_ARTICLE)])
        self.post("later-timeline", self.carl, moment)
        self.post("later-lookup", self.world.person("mastodon", "frida@other.example"), moment)
        self.post("withdrawn-later", self.bo, moment)
        self.page(SITE, more='<p>Ny forside.</p><img src="logo.svg">')
        self.page(NEW_SITE)

    def newest(self):
        """What no harvest of the fixture has seen. Gives the page that it links to."""
        page = self.page("https://avis.example/ny")
        for author in (self.anna, self.carl, self.dorte):
            self.post(f"newest-{author.platform}", author, INTERRUPTED + 24 * HOUR, links=[page, ARTICLE])
        self.post("withdrawn-newest", self.bo, INTERRUPTED + 24 * HOUR)
        return page


def unpack(folder, fixture=FIXTURE):
    """Gives `folder` the collection denmark/, its seeds, the merge's target library/ and expected/."""
    with tarfile.open(fixture) as archive:
        archive.extractall(folder, filter="data")
    for path in folder.glob("library/archive/*"):  # packed as hard links, to save room
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(data)
    relocate(folder)


def relocate(folder):
    """The settings name the seed file, and a merge's record its target, by absolute path."""
    for path in (folder / "denmark/socialcrawl.toml", *folder.glob("denmark/records/merges/*.json")):
        path.write_text(path.read_text().replace(str(HOME), str(folder.resolve())))


def move_to_mongo(collection, url):
    """Replace a format 1 SQLite store by the database that format 1 would have been on MongoDB."""
    from pymongo import MongoClient

    with closing(sqlite3.connect(collection / "state/store.sqlite")) as sqlite, MongoClient(url) as client:
        assert sqlite.execute("PRAGMA user_version").fetchone() == (1,)
        database = client.get_default_database()
        for (table,) in sqlite.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = sqlite.execute(f"SELECT * FROM {table} ORDER BY id")
            _, _, _, *indexes, _ = (column[0] for column in rows.description)
            documents = database.create_collection(table)
            for index in indexes:
                documents.create_index(
                    [(index, 1), ("ord", 1), ("_id", 1)], partialFilterExpression={index: {"$exists": True}}
                )
            for _, key, order, *groups, doc in rows:
                host = re.match(r"https?://(\[[^\]]+\]|[^/:]+)", key)
                member = {index: group for index, group in zip(indexes, groups, strict=True) if group is not None}
                documents.insert_one({"_id": key, "host": host[1] if host else "", **member, "ord": order, "doc": doc})
        database.about.insert_one({"_id": "format", "version": 1})
    for path in collection.glob("state/store.sqlite*"):
        path.unlink()
