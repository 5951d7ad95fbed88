import os
import runpy
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from harness import Archivist, free_port, listening, tool, until
from hypothesis import settings

from socialcrawl.sandbox import Sandbox

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")

GUARD = Path(__file__).parent / "guard"
_scratch = tempfile.TemporaryDirectory()
VIOLATIONS = Path(_scratch.name) / "violations"
for name in list(os.environ):
    if name.lower().endswith("_proxy") or name.startswith(("X_", "BLUESKY_", "MASTODON_", "TUMBLR_", "FLICKR_")):
        del os.environ[name]
os.environ.pop("SOCIALCRAWL_STORE", None)
os.environ |= {"LOOPBACK_VIOLATIONS": str(VIOLATIONS), "PYTHONPATH": str(GUARD)}
runpy.run_path(str(GUARD / "sitecustomize.py"))


@pytest.fixture(autouse=True)
def loopback_only():
    yield VIOLATIONS
    if VIOLATIONS.exists():
        hosts = VIOLATIONS.read_text().split()
        VIOLATIONS.unlink()
        pytest.fail(f"tried to reach {hosts}")


@pytest.fixture
def sandbox():
    with Sandbox() as running:
        yield running


@pytest.fixture
def world(sandbox):
    return sandbox.world


@pytest.fixture
def user(sandbox, tmp_path):
    archivist = Archivist(tmp_path, sandbox)
    yield archivist
    archivist.stop_all()


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("SOCIALCRAWL_CORPUS")
    if not folder or not (Path(folder) / "data").is_dir():
        pytest.skip("SOCIALCRAWL_CORPUS does not name the folder of real data")
    return Path(folder).resolve() / "data"


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    """A real mongod on loopback, as a replica set of one."""
    import pymongo

    port, folder = free_port(), tmp_path_factory.mktemp("mongo")
    command = [
        tool("mongod", "mongo"),
        "--dbpath",
        folder,
        "--bind_ip",
        "127.0.0.1",
        "--port",
        str(port),
        "--replSet",
        "rs",
    ]
    command += [
        "--nounixsocket",
        "--wiredTigerCacheSizeGB",
        "0.25",
        "--setParameter",
        "transactionLifetimeLimitSeconds=15",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: listening(port), timeout=120)
            with pymongo.MongoClient("127.0.0.1", port, directConnection=True) as client:
                client.admin.command(
                    "replSetInitiate", {"_id": "rs", "members": [{"_id": 0, "host": f"127.0.0.1:{port}"}]}
                )
                until(lambda: client.admin.command("hello")["isWritablePrimary"], timeout=120)
            yield port
        finally:
            server.kill()


@pytest.fixture
def mongo_url(mongod):
    return f"mongodb://127.0.0.1:{mongod}/t{uuid.uuid4().hex}?directConnection=true"
