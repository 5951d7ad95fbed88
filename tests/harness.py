"""Runs the real command in a process of its own, and reads what it wrote with other people's tools."""

import gzip
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

ROOT = Path(__file__).parent.parent
CONTACT = "https://example.org/crawl"
# Forking from a process that has done the imports saves most of a second a run.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "socialcrawl.cli.main",
        "socialcrawl.engine.process",
        "scrapy.core.scraper",
        "surt",
        "pytest",
        "socialcrawl.sandbox",
    ]
)


def _main(arguments, environment, folder, out, err, prepare):
    from socialcrawl.cli.main import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for path, descriptor in ((out, 1), (err, 2)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["socialcrawl", *arguments]
    if prepare:
        prepare()
    main()


class Run:
    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    def wait(self, timeout=60):
        self.process.join(timeout)
        assert self.process.exitcode is not None, f"still running:\n{self.err}"
        assert "Traceback" not in self.err, self.err
        return self

    def kill(self, signal=9):
        try:
            os.killpg(self.process.pid, signal)
        except ProcessLookupError:
            self.process.kill()

    @property
    def status(self):
        return self.process.exitcode

    @property
    def out(self):
        return self._out.read_bytes().decode()

    @property
    def err(self):
        return self._err.read_text() if self._err.exists() else ""


@dataclass
class Record:
    type: str
    url: str
    headers: dict
    block: bytes
    file: str
    offset: int

    @property
    def head(self):
        return self.block.partition(b"\r\n\r\n")[0]

    @property
    def payload(self):
        return self.block.partition(b"\r\n\r\n")[2]


class Archivist:
    """Someone at a terminal, with every host mapped to the sandbox."""

    def __init__(self, folder, sandbox, name="denmark"):
        self.folder, self.sandbox = folder, sandbox
        self.collection = folder / name
        self.env = dict(sandbox.environment)
        self.connect_to = list(sandbox.connect_to)
        self._runs = []

    def start(self, *arguments, prepare=None):
        out, err = (self.folder / f".{self.collection.name}{len(self._runs)}.{name}" for name in ("out", "err"))
        environment = {name: value for name, value in (os.environ | self.env).items() if value is not None}
        process = _FORKS.Process(
            target=_main, args=([str(word) for word in arguments], environment, self.folder, out, err, prepare)
        )
        process.start()
        self._runs.append(Run(process, out, err))
        return self._runs[-1]

    def stop_all(self):
        for run in self._runs:
            if run.process.is_alive():
                run.kill()

    def run(self, *arguments, expect=0):
        run = self.start(*arguments).wait()
        assert expect is None or run.status == expect, f"exit {run.status}\n{run.out}\n{run.err}"
        return run

    @property
    def offline(self):
        return [word for rule in self.connect_to for word in ("--connect-to", rule)]

    def arguments(self, seeds, *options, command="crawl", **settings):
        """Settings are spelled web__hops=1. The pause is off unless a test sets it."""
        files = []
        if seeds is not None:
            (self.folder / "seeds.txt").write_text(seeds + "\n")
            files = ["seeds.txt"]
        settings = {"politeness__max_delay": 0, "network__retry_delay": 0.02} | settings
        assignments = [
            word for key, value in settings.items() for word in ("--set", f"{key.replace('__', '.')}={value}")
        ]
        return [command, *files, "-o", self.collection, "--contact", CONTACT, *assignments, *self.offline, *options]

    def crawl(self, seeds, *options, expect=0, **settings):
        return self.run(*self.arguments(seeds, *options, **settings), expect=expect)

    def posts(self, *options):
        lines = self.run("export", self.collection, "--format", "jsonl", *options).out.split("\n")
        return [json.loads(line) for line in lines if line]

    def texts(self, *options):
        """The first word of each exported post, which the tests use as its name."""
        return sorted(post["text"].split()[0] for post in self.posts(*options))

    def why(self, url):
        return self.run("why", self.collection, url).out

    def warcs(self, stream="*"):
        return sorted(self.collection.glob(f"archive/*-{stream}-*.warc.gz"))

    def records(self, type=None, stream="*"):
        found = []
        for path in self.warcs(stream):
            with path.open("rb") as file:
                records = ArchiveIterator(file, no_record_parse=True)
                for record in records:
                    headers, block = dict(record.rec_headers.headers), record.raw_stream.read()
                    url = headers.get("WARC-Target-URI")
                    found.append(Record(record.rec_type, url, headers, block, path.name, records.get_record_offset()))
        return [record for record in found if type in (None, record.type)]

    def captured(self, stream="web"):
        records = self.records(stream=stream)
        return {r.url for r in records if r.type in ("response", "revisit") and not r.url.endswith("/robots.txt")}

    @property
    def harvest(self):
        return max((self.collection / "harvests").iterdir())

    def log(self):
        return [line.split() for line in (self.harvest / "crawl.log").read_text().splitlines()]

    def logged(self, url):
        return [columns for columns in self.log() if columns[3] == url][-1]

    def gaps(self):
        return [json.loads(line) for line in (self.harvest / "gaps.jsonl").read_text().splitlines()]

    def summary(self):
        return json.loads((self.harvest / "harvest.json").read_text())

    def everything_written(self):
        paths = [path for path in self.collection.rglob("*") if path.is_file()]
        data = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths]
        return b"".join(data) + "".join(run.out + run.err for run in self._runs).encode()

    def check_warcs(self):
        """What `warcio check` does."""
        assert self.warcs() and not list(self.collection.glob("archive/*.open"))
        for path in self.warcs():
            with path.open("rb") as file:
                for record in ArchiveIterator(file, check_digests="raise"):
                    record.content_stream().read()
                    assert record.digest_checker.passed is not False


def hits(sandbox, part):
    return [hit for hit in sandbox.hits if part in hit.url and not hit.url.endswith("/robots.txt")]


def until(condition, timeout=30):
    deadline = time.time() + timeout
    while not condition():
        assert time.time() < deadline, "waited in vain"
        time.sleep(0.005)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def tool(name, within="*"):
    """A program from .tools/ or the PATH. CI must have them all."""
    found = next(ROOT.glob(f".tools/{within}/bin/{name}"), None) or shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; .ci/run installs it")
    return str(found)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Stay(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


def get(url, follow=True):
    try:
        with urllib.request.build_opener(*[_Stay][: not follow]).open(url) as response:
            return response.status, response.read(), response.url
    except urllib.error.HTTPError as error:
        return error.code, error.read(), error.url


@contextmanager
def pywb(collection):
    """Real pywb, serving the folder as it is. Gives the prefix that replays a URL."""
    home, port = collection.parent / f"pywb-{collection.name}", free_port()
    (home / "collections").mkdir(parents=True, exist_ok=True)
    if not (home / "collections/c").exists():
        (home / "collections/c").symlink_to(collection)
    command = [tool("wayback", "pywb"), "-b", "127.0.0.1", "-p", str(port), "-d", home]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}/c/mp_/"
        finally:
            server.kill()


@contextmanager
def browser(width=390):
    """A page in headless Chromium with scripts on, and every URL that it asks for."""
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=tool("chromium"), args=quiet)
        page, asked = chromium.new_page(viewport={"width": width, "height": 844}), []
        page.on("request", lambda request: asked.append(request.url))
        yield page, asked
        chromium.close()


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755)
    return target
