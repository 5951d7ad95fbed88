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
        self.world, self.draw, self.posts = world, draw, []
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
                self.world.post(draw.choice(self.people), "", 80, repost_of=self.posts[-1])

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


@pytest.mark.slow
@pytest.mark.parametrize("number", range(int(os.environ.get("TOWNS", "8"))))
def test_random_orders_restores_erasures_reindexes_and_kills(user, world, number):
    draw = random.Random(number)
    town, withdrawn, erased, urls = Town(world, draw), {}, set(), {}
    library = Library(user.folder, ["https://twitter.com/u0q"], 'example,other)/ - {"access": "block"}\n')
    theirs, their_files = served(library.root), files_of(library)
    merge = partial(user.run, "merge", user.collection, library.root, *["--index-api"] * (number % 2))

    def harvest():
        town.grow(5)
        user.crawl("\n".join([*town.seeds, town.hashtag, *town.pages]), discover__hops=0, expect=None)
        urls.update((row["text"].split()[0], row["url"]) for row in user.posts() if not row["repost_of"])
        merge()

    def order(command, what, *options, steps=90):
        if draw.random() < 0.5:
            killed = partial(die_at, draw.randrange(1, steps), draw.randrange(4))
            user.start(command, user.collection, what, *options, prepare=killed).wait()
        user.run(command, user.collection, what, *options)

    def choose():
        names = dict(zip(town.people, town.seeds, strict=True)) | {site: site for site in town.sites}
        names |= {post: urls[post.text] for post in town.posts if post.text in urls and post.author not in erased}
        return draw.choice(
            [(subject, name) for subject, name in names.items() if subject not in erased] or [(None, "")]
        )

    def withdraw():
        subject, name = choose()
        if subject:
            withdrawn[subject] = name
            order("withdraw", name)

    def erase():
        subject, name = choose()
        if subject:
            erased.add(subject)
            order("erase", name, "--reason", "r", "--yes", steps=400)

    def restore():
        if subjects := [each for each in withdrawn if erased.isdisjoint((each, getattr(each, "author", None)))]:
            order("restore", withdrawn.pop(draw.choice(subjects)))

    harvest()
    seen, steps = (
        set(),
        [withdraw, erase, *draw.choices([withdraw, erase, restore, restore, library.reindex, harvest], k=4)],
    )
    for step in draw.sample(steps, len(steps)):
        seen.update(indexed(library.root))
        step()
        files = unpacked(library.root)
        assert not [marker for marker in town.markers({*withdrawn, *erased})[0] if marker.encode() in files], step
        if markers := "|".join(town.markers(erased)[0]):
            assert files_with(markers.encode(), user.collection, library.root) == [], step
    harvest()  # a restored account's later posts
    gone, kept = town.markers({*withdrawn, *erased})
    for collection in (library.root, user.collection):
        text = text_of(served(collection, seen))
        assert {marker for marker in (*gone, *kept) if marker.encode() in text} == kept
        user.run("verify", collection)
    now = served(library.root, theirs)
    assert {capture: now[capture][0] for capture in theirs} == {capture: theirs[capture][0] for capture in theirs}
    assert (
        text_of(theirs) == text_of({capture: now[capture] for capture in theirs}) and files_of(library) == their_files
    )
    before = user.posts()
    user.run("rebuild", user.collection)
    assert user.posts() == before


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
