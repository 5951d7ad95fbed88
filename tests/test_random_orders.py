"""A random world in a library of its own: what is withdrawn is served nowhere, what is erased is in no file."""

import os
import random
import re
from functools import partial

import pytest
from donations import lines, save, status, tweet, x_download
from donations import user as author
from library import Library, files_with, indexed, picture, served, text_of, unpacked
from test_crashes import die_at


class Town:
    """Each text, name, picture, hashtag and site has a marker of its own. Its last letter keeps it from being part of a digest."""

    def __init__(self, world, draw):
        self.world, self.draw, self.posts, self.reposts = world, draw, [], []
        handles = {"x": "{}", "bluesky": "{}.bsky.social", "mastodon": "{}@social.example"}
        self.platform = draw.choice(sorted(handles))
        self.people = [world.person(self.platform, handles[self.platform].format(f"u{n}q")) for n in range(3)]
        for number, person in enumerate(self.people):
            person.name, person.picture = (
                f"NAME{number}q",
                picture(world, f"https://p.example/f{number}.svg", f"FACE{number}q"),
            )
        self.seeds = [f"{self.platform} timeline {person.handle}" for person in self.people]
        self.sites = [f"site{number}q.example" for number in range(2)]
        self.pages = [world.page(f"https://{site}/", f"<p>PAGE{n}q") for n, site in enumerate(self.sites)]
        self.hashtag = (
            "mastodon hashtag t@social.example" if self.platform == "mastodon" else f"{self.platform} search #t"
        )

    def grow(self, count):
        for _ in range(count):
            number, draw = len(self.posts), self.draw
            self.world.clock_offset += 100
            details = {"images": [f"https://p.example/{number}.svg"] * (number % 2)}
            if self.posts and (kind := draw.choice(["reply_to", "quote_of", "", ""])):
                details[kind] = draw.choice(self.posts)
            details["tags"] = ["t", f"tag{number}q"]
            self.posts.append(self.world.post(draw.choice(self.people), f"TEXT{number}q", 90, **details))
            picture(self.world, f"https://p.example/{number}.svg", f"PIC{number}q")
            if draw.random() < 0.2:
                self.reposts.append(self.world.post(draw.choice(self.people), "", 80, repost_of=self.posts[-1]))

    def markers(self, withdrawn):
        """Those that must be gone, and those that must be served."""
        found = {True: set(), False: set()}
        for number, person in enumerate(self.people):
            if person in withdrawn:
                found[True] |= {f"NAME{number}q", f"FACE{number}q"}
        for number, post in enumerate(self.posts):
            own = {post.text, f"tag{number}q", *[f"PIC{number}q"] * len(post.images)}
            found[post in withdrawn or post.author in withdrawn] |= own
        for number, site in enumerate(self.sites):
            found[site in withdrawn] |= {f"site{number}q", f"PAGE{number}q"}
        return found[True], found[False]


class Keeper:
    """Harvests a town into a library that has captures and a rule of its own, and gives random orders."""

    def __init__(self, user, world, number):
        self.user, self.draw, self._options = user, random.Random(number), ["--index-api"] * (number % 2)
        self.town, self.withdrawn, self.erased, self.urls = Town(world, self.draw), {}, set(), {}
        self.library = Library(user.folder, ["https://twitter.com/u0q"], 'example,other)/ - {"access": "block"}\n')
        self._theirs, self._their_files = served(self.library.root), files_of(self.library)
        self._seen = set()

    @property
    def markers(self):
        return self.town.markers({*self.withdrawn, *self.erased})

    def crawl(self):
        town, user = self.town, self.user
        town.grow(5)
        user.crawl("\n".join([*town.seeds, town.hashtag, *town.pages]), discover__hops=0, expect=None)
        self.urls.update((row["text"].split()[0], row["url"]) for row in user.posts() if not row["repost_of"])

    def merge(self):
        self.user.run("merge", self.user.collection, self.library.root, *self._options)

    def harvest(self):
        self.crawl()
        self.merge()

    def _order(self, command, what, *options, steps=90):
        user = self.user
        if self.draw.random() < 0.5:
            killed = partial(die_at, self.draw.randrange(1, steps), self.draw.randrange(4))
            user.start(command, user.collection, what, *options, prepare=killed).wait()
        user.run(command, user.collection, what, *options)

    def _choose(self):
        town, erased = self.town, self.erased
        names = dict(zip(town.people, town.seeds, strict=True)) | {site: site for site in town.sites}
        held = (post for post in town.posts if post.text in self.urls and post.author not in erased)
        names |= {post: self.urls[post.text] for post in held}
        left = [(subject, name) for subject, name in names.items() if subject not in erased]
        return self.draw.choice(left or [(None, "")])

    def withdraw(self):
        subject, name = self._choose()
        if subject:
            self.withdrawn[subject] = name
            self._order("withdraw", name)

    def erase(self):
        subject, name = self._choose()
        if subject:
            self.erased.add(subject)
            self._order("erase", name, "--reason", "r", "--yes", steps=400)

    def restore(self):
        subjects = [each for each in self.withdrawn if self.erased.isdisjoint((each, getattr(each, "author", None)))]
        if subjects:
            self._order("restore", self.withdrawn.pop(self.draw.choice(subjects)))

    def take(self, step):
        root = self.library.root
        self._seen.update(indexed(root))
        step()
        assert not among(self.markers[0], unpacked(root)), step
        if markers := "|".join(self.town.markers(self.erased)[0]):
            assert files_with(markers.encode(), self.user.collection, root) == [], step

    def check_replay(self, gone, kept):
        user, root, theirs = self.user, self.library.root, self._theirs
        for collection in (root, user.collection):
            assert among({*gone, *kept}, text_of(served(collection, self._seen))) == kept
            user.run("verify", collection)
        now = served(root, theirs)
        assert {each: now[each][0] for each in theirs} == {each: theirs[each][0] for each in theirs}
        assert text_of(theirs) == text_of({each: now[each] for each in theirs})
        assert files_of(self.library) == self._their_files
        before = user.posts()
        user.run("rebuild", user.collection)
        assert user.posts() == before


def among(markers, data):
    return {marker for marker in markers if marker.encode() in data}


@pytest.mark.slow
@pytest.mark.parametrize("number", range(int(os.environ.get("TOWNS", "8"))))
def test_random_orders_restores_erasures_reindexes_and_kills(user, world, number):
    keeper = Keeper(user, world, number)
    keeper.harvest()
    orders = [keeper.withdraw, keeper.erase]
    others = [*orders, keeper.restore, keeper.restore, keeper.library.reindex, keeper.harvest]
    steps = [*orders, *keeper.draw.choices(others, k=4)]
    for step in keeper.draw.sample(steps, len(steps)):
        keeper.take(step)
    keeper.harvest()  # a restored account's later posts
    keeper.check_replay(*keeper.markers)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(0, 2 * int(os.environ.get("TOWNS", "5")), 2))  # the API's replies stay out
def test_random_orders_among_deletions_undos_and_a_library_that_is_behind(user, world, number):
    keeper = Keeper(user, world, number)
    town, draw, root = keeper.town, keeper.draw, keeper.library.root

    audit = partial(user.run, "audit", user.collection, "--all", *user.offline, expect=None)

    def delete():
        post = draw.choice(town.posts)
        for each in (post, *(repost for repost in town.reposts if repost.repost_of is post)):
            each.deleted = True
        audit()

    def undo():
        keeper.harvest()
        user.run("merge", user.collection, root, "--undo")

    def texts():
        """Those of deleted posts, and those that must be served."""
        deleted = {post.text for post in town.posts if post.deleted}
        return deleted, {marker for marker in keeper.markers[1] if marker.startswith(("TEXT", "PAGE"))} - deleted

    def shared_pages(captures):
        """The lists that are no subject's own."""
        ordered = {*keeper.withdrawn, *keeper.erased}
        names = ["t", *(person.handle.partition("@")[0] for person in town.people if person not in ordered)]
        return {url for _, url in captures if re.split("[/@#]", url)[-1] in names}

    keeper.harvest()
    assert len(shared_pages(indexed(root))) > 1
    orders = [keeper.withdraw, keeper.erase, keeper.restore]
    steps = [*orders, keeper.withdraw, delete, delete, keeper.crawl]
    steps += draw.choices([undo, undo, keeper.merge, keeper.crawl, keeper.library.reindex], k=2)
    for step in draw.sample(steps, len(steps)):
        files, pages = unpacked(root), indexed(root)
        keeper.take(step)
        if step in orders:
            assert among(texts()[1], files) <= among(texts()[1], unpacked(root)), step
            assert shared_pages(pages) <= shared_pages(indexed(root)), step
    audit()  # it asks for no post while that is withdrawn
    keeper.harvest()
    deleted, kept = texts()
    assert not among(deleted, unpacked(root))
    keeper.check_replay(keeper.markers[0], kept)


def files_of(library):
    return [(library.root / name).read_bytes() for name in ("archive/theirs.warc.gz", "acl/access-rules.aclj")]


class Donors:
    """Posts of people who change their handles, each in a file of its own, and a download with a repost of each."""

    def __init__(self, folder, draw):
        self.posts = {}  # by id: the author's id and handle
        self.files = {}  # by name: the ids of the posts that it has, or repeats
        reposts = []
        for id in range(101, 107):
            who = draw.choice([6, 7, 8])
            handle, date = f"u{who}{'ab'[id > 103]}q", f"{1910 + id}-01-01T10:00:00"
            text = f"TEXT{id}q" + " and more" * draw.choice([0, 5, 25])
            self.posts[id] = who, handle
            (folder / f"{id}.json").write_bytes(lines(status(id, text, author(who, handle), date)))
            self.files[f"{id}.json"] = [id]
            mention = {"screen_name": handle, "id_str": draw.choice([str(who), "-1"]), "indices": ["3", "8"]}
            said = f"RT @{handle}: {text}"
            reposts.append(
                tweet(id + 100, said if len(said) <= 140 else f"{said[:139]}…", entities={"user_mentions": [mention]})
            )
        for half in (0, 1):
            save(folder / f"{half}.zip", x_download([*reposts[half::2], tweet(half + 1, "own")]))
            self.files[f"{half}.zip"] = list(self.posts)[half::2]

    def subject(self, draw):
        """A name, and the posts that it takes."""
        id = draw.choice(sorted(self.posts))
        who, handle = self.posts[id]
        theirs = {each for each, (other, _) in self.posts.items() if other == who}
        return draw.choice(
            [(f"x timeline id:{who}", theirs), (f"x post {id}", {id}), (f"https://x.com/{handle}/status/{id}*", {id})]
        )


@pytest.mark.slow
@pytest.mark.parametrize("number", range(int(os.environ.get("TOWNS", "6"))))
def test_random_orders_on_a_set_that_imports_reposts_before_and_after_their_originals(user, number):
    draw, folder = random.Random(number), user.folder / "set"
    donors, library = Donors(user.folder, draw), Library(user.folder)
    withdrawn, erased, held, met = {}, {}, set(), set()

    def bring(name):
        collection = folder / draw.choice("ab")
        user.run("import", name, "-o", collection, *["--public"] * name.endswith(".zip"))
        user.run("merge", collection, library.root, *["--index-api"] * (number % 2))
        held.update(donors.files[name])
        met.update(donors.files[name] if name.endswith(".json") else ())

    def order(command, name, *options):
        if draw.random() < 0.3:
            killed = partial(die_at, draw.randrange(1, 200), draw.randrange(4))
            user.start(command, folder, name, *options, prepare=killed).wait()
        run = user.run(command, folder, name, *options, expect=None)
        assert run.status in (0, 3), run.err
        return run.out

    def erase(name):
        """And then, as it asks, each repost that has turned out to repeat what was erased."""
        for repost in set(re.findall(r"It holds `(x post \d+)`", order("erase", name, "--reason", "r", "--yes"))):
            order("erase", repost, "--reason", "r", "--yes")

    files = draw.sample(sorted(donors.files), len(donors.files))
    bring(files.pop())
    for step in draw.sample([*files, "withdraw", "withdraw", "erase", "restore"], len(files) + 4):
        name, posts = donors.subject(draw)
        gone_for_good = set().union(*erased.values())
        if step in donors.files:
            bring(step)
        elif step == "erase":
            erase(name)
            erased[name] = posts
        elif step == "withdraw" and posts.isdisjoint(gone_for_good):
            order("withdraw", name)
            withdrawn[name] = posts
        elif step == "restore" and (names := [n for n, each in withdrawn.items() if each.isdisjoint(gone_for_good)]):
            order("restore", name := draw.choice(names))
            del withdrawn[name]
        user.run("run-due", folder, expect=None)
        if user.run("status", folder, expect=None).status:
            erase(*erased)
            user.run("status", folder)
        ordered, files_there = set().union(*withdrawn.values(), *erased.values()), unpacked(library.root)
        shown = {id for id in donors.posts if f"TEXT{id}q".encode() in files_there}
        assert held - ordered <= shown and not shown & ordered & met, (step, name)
        if markers := "|".join(f"TEXT{id}q" for id in set().union(*erased.values()) & met):
            assert files_with(markers.encode(), folder, library.root) == [], (step, name)
    library.reindex()
    text = text_of(served(library.root))
    assert {id for id in donors.posts if f"TEXT{id}q".encode() in text} == held - ordered
