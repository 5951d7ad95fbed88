"""A package gets the collection's own views if they show just its posts, and is otherwise given new ones."""

import io
import re
import time
import zipfile

import pytest
from socialcrawl_extractors.x.sandbox import post_url
from warcio.archiveiterator import ArchiveIterator

from socialcrawl.export import wacz_views

pytestmark = pytest.mark.slow


def make_anew():
    wacz_views.views_show_just = lambda *_: False


def package(user, *options, prepare=None):
    """What each URL shows, and whether its views are the collection's own records."""
    path = user.folder / "out.wacz"
    path.unlink(missing_ok=True)
    run = user.start("export", user.collection, "--format", "wacz", "-o", path, *options, prepare=prepare).wait()
    assert run.status == 0, run.err
    shown, ids = {}, set()
    with zipfile.ZipFile(path) as zipped:
        for name in filter(re.compile("archive/").match, zipped.namelist()):
            for record in ArchiveIterator(io.BytesIO(zipped.read(name))):
                head = record.rec_headers
                if record.rec_type == "resource":
                    ids.add(head["WARC-Record-ID"])
                if record.rec_type != "warcinfo":
                    body = re.sub(rb"\d{14}/|data-date=\S+", b"", record.content_stream().read())
                    body = body.replace(b"this package", b"the archive")
                    shown[head["WARC-Target-URI"]] = head.get("WARC-Refers-To-Target-URI") or body
    return shown, ids


def is_copied(user, ids):
    own = {record.headers["WARC-Record-ID"] for record in user.records("resource", "views")}
    assert ids and (ids <= own or ids.isdisjoint(own))
    return ids <= own


def everything(shown):
    return b" ".join(part.encode() if isinstance(part, str) else part for pair in shown.items() for part in pair)


@pytest.fixture
def town(user, world):
    anna, bo, stranger = (world.person("x", name) for name in ("anna", "bo", "stranger"))
    page = world.page("https://avis.example/havn", "<p>Havnen")
    first = world.post(anna, "Havnen udvides", 900, tags=["havn"], links=[page], mentions=[world.person("x", "cai")])
    world.post(bo, "Enig", 800, reply_to=first, images=[world.image("https://pbs.twimg.com/media/a.png")])
    world.post(bo, "Se her", 700, quote_of=world.post(stranger, "Citeret", 750))
    for number in range(60):
        world.post(anna, f"Nummer {number}", 600 - number)
    return anna, bo, stranger, first


SEEDS, SETTINGS = "https://twitter.com/#!/anna\nhttps://mobile.twitter.com/Bo/\navis.example", {"discover__hops": 0}


def test_copied_views_are_those_that_would_be_made(user, world, town):
    user.crawl(SEEDS, expect=None, **SETTINGS)
    world.edit(town[3], "Havnen udvides igen")
    time.sleep(1)
    user.crawl(SEEDS, expect=None, **SETTINGS)
    (copied, ids), (made, new_ids) = package(user), package(user, prepare=make_anew)
    assert is_copied(user, ids) and not is_copied(user, new_ids)
    assert {url: copied.get(url) for url in made} == made
    assert all(isinstance(copied[url], str) for url in copied.keys() - made.keys())  # further spellings


def test_a_parent_that_only_came_along_needs_include_context(user, world, town):
    world.post(town[0], "Svar", 50, reply_to=world.post(town[2], "Fremmed forælder", 60))
    user.crawl(SEEDS, expect=None, **SETTINGS)
    shown, ids = package(user)
    assert not is_copied(user, ids) and "forælder".encode() not in everything(shown)
    shown, ids = package(user, "--include-context")
    assert is_copied(user, ids) and "forælder".encode() in everything(shown)


def test_what_has_left_the_views_is_not_named(user, world, town):
    foreign = world.post(
        world.person("x", "yankee"), "The weather is lovely today and we are all going out", label="en"
    )
    foreign.tags, seeds = ["weather"], f"{SEEDS}\nx search weather"
    user.crawl(seeds, expect=None, **SETTINGS)
    assert post_url(foreign) in package(user)[0]
    user.crawl(seeds, "--lang", "da", expect=None, **SETTINGS)
    shown, ids = package(user, "--include-context")
    assert is_copied(user, ids) and not re.search(rb"yankee|lovely|hashtag/weather", everything(shown))


def test_views_are_made_anew_under_an_order_and_for_deleted_posts(user, world, town):
    gone = world.post(town[1], "Slettet senere", 40)
    user.crawl(SEEDS, expect=None, **SETTINGS)
    gone.deleted = True
    user.crawl(SEEDS, expect=None, history__paid="true", **SETTINGS)
    shown, ids = package(user)
    assert is_copied(user, ids) and b"Slettet" not in everything(shown) and post_url(gone) not in shown
    shown, ids = package(user, "--include-deleted")
    assert not is_copied(user, ids) and b"Slettet" in everything(shown)
    user.run("withdraw", user.collection, post_url(town[3]), "--reason", "asked")
    shown, ids = package(user)
    assert not is_copied(user, ids) and b"Havnen udvides" not in everything(shown)


@pytest.mark.parametrize("harm", ["damaged", "away", "behind"])
def test_views_that_cannot_be_used_are_made_anew(user, world, town, harm):
    user.crawl(SEEDS, expect=None, **SETTINGS)
    if harm == "behind":
        world.post(town[1], "Nyt opslag", 1)
        user.crawl(SEEDS, expect=None, warc__views="false", **SETTINGS)
    expected, (warc,) = package(user, prepare=make_anew)[0], user.warcs("views")
    if harm == "away":
        warc.unlink()
    elif harm == "damaged":
        data = bytearray(warc.read_bytes())
        data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
        warc.write_bytes(data)
    assert package(user)[0] == expected
