import os
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from desk import serving
from harness import Archivist
from hypothesis import settings
from library import PHOTO, picture, unpacked

from socialcrawl.sandbox import DAY, Sandbox
from socialcrawl.testing import fail_on_violations, loopback_guard

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")

for name in list(os.environ):
    if name.startswith(("X_", "BLUESKY_", "MASTODON_", "TUMBLR_", "FLICKR_", "YOUTUBE_", "META_")):
        del os.environ[name]
for name in ("SOCIALCRAWL_STORE", "SCRAPY_SETTINGS_MODULE", "PYTHONPATH"):
    os.environ.pop(name, None)
_session = ExitStack()
VIOLATIONS = _session.enter_context(loopback_guard())  # from here on, so that imports and session fixtures have it too


def pytest_unconfigure():
    _session.close()


@pytest.fixture(autouse=True)
def loopback_only():
    yield VIOLATIONS
    fail_on_violations(VIOLATIONS)


@pytest.fixture
def sandbox():
    # X bills by the UTC day, and for two minutes around midnight the product counts everything in full.
    if (wait := (130 - time.time()) % DAY) < 300:
        time.sleep(wait)
    with Sandbox() as running:
        yield running


@pytest.fixture
def world(sandbox):
    return sandbox.world


@pytest.fixture
def user(sandbox, tmp_path):
    with Archivist(tmp_path, sandbox) as archivist:
        yield archivist


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("SOCIALCRAWL_CORPUS")
    if not folder or not (Path(folder) / "data").is_dir():
        pytest.skip("SOCIALCRAWL_CORPUS does not name the folder of real data")
    return Path(folder).resolve() / "data"


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    """A real mongod on loopback, as a replica set of one."""
    from mongo import replica_set

    with replica_set(tmp_path_factory.mktemp("mongo"), "--setParameter", "transactionLifetimeLimitSeconds=15") as port:
        yield port


@pytest.fixture
def mongo_url(mongod):
    return f"mongodb://127.0.0.1:{mongod}/t{uuid.uuid4().hex}?directConnection=true"


@pytest.fixture
def secret(user, world):
    """A post with a photo, which another has quoted."""
    from socialcrawl_extractors.x.sandbox import post_url

    post = world.post(world.person("x", "anna"), "SECRET", 900, images=[PHOTO])
    picture(world, PHOTO, "SECRET photo")
    world.post(world.person("x", "bo"), "comment", 500, quote_of=post)
    user.crawl("@anna\n@bo")
    assert b"SECRET photo" in unpacked(user.collection / "archive")
    return post_url(post)


@pytest.fixture
def target(tmp_path):
    for name in ("archive", "indexes"):
        (tmp_path / "target" / name).mkdir(parents=True)
    return tmp_path / "target"


@pytest.fixture
def folder(user):
    user.collection = user.folder / "set/denmark"
    user.collection.parent.mkdir()
    return user.collection.parent


@pytest.fixture
def desk(user, folder):
    with serving(user, folder) as running:
        running.administrator()
        yield running
