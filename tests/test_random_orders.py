"""A random world in a library of its own: what is withdrawn is served nowhere, what is erased is in no file."""

import os
import random
from functools import partial

import pytest
from library import Library, files_with, indexed, picture, served, text_of, unpacked
from test_crashes import die_at


class Town:
    """Each text, name and picture has a marker of its own."""

    def __init__(self, world, draw):
        self.world, self.draw, self.posts = world, draw, []
        handles = {"x": "{}", "bluesky": "{}.bsky.social", "mastodon": "{}@social.example"}
        self.platform = draw.choice(sorted(handles))
        self.people = [world.person(self.platform, handles[self.platform].format(f"u{n}q")) for n in range(3)]
        for number, person in enumerate(self.people):
            person.name, person.picture = (
                f"NAME{number}Q",
                picture(world, f"https://p.example/f{number}.svg", f"FACE{number}Q"),
            )
        self.seeds = [f"{self.platform} timeline {person.handle}" for person in self.people]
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
            self.posts.append(self.world.post(draw.choice(self.people), f"TEXT{number}Q", 90, tags=["t"], **details))
            picture(self.world, f"https://p.example/{number}.svg", f"PIC{number}Q")
            if draw.random() < 0.2:
                self.world.post(draw.choice(self.people), "", 80, repost_of=self.posts[-1])

    def markers(self, withdrawn):
        """Those that must be gone, and those that must be served."""
        found = {True: set(), False: set()}
        for number, person in enumerate(self.people):
            if person in withdrawn:
                found[True] |= {f"NAME{number}Q", f"FACE{number}Q"}
        for number, post in enumerate(self.posts):
            found[post in withdrawn or post.author in withdrawn] |= {post.text, *[f"PIC{number}Q"] * len(post.images)}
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
        user.crawl("\n".join([*town.seeds, town.hashtag]), discover__hops=0, expect=None)
        urls.update((row["text"].split()[0], row["url"]) for row in user.posts() if not row["repost_of"])
        merge()

    def order(command, what, *options, steps=90):
        if draw.random() < 0.5:
            killed = partial(die_at, draw.randrange(1, steps), draw.randrange(4))
            user.start(command, user.collection, what, *options, prepare=killed).wait()
        user.run(command, user.collection, what, *options)

    def choose():
        names = dict(zip(town.people, town.seeds, strict=True))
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
