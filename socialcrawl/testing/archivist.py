"""Gives commands as an archivist would, and reads the collection that they write."""

import gzip
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from warcio.archiveiterator import ArchiveIterator

from socialcrawl.sandbox import Json, Sandbox
from socialcrawl.sandbox.server import Hit
from socialcrawl.testing.runner import Prepare, Run

CONTACT = "https://example.org/crawl"


@dataclass
class Record:
    type: str
    url: str
    headers: dict[str, str]
    block: bytes
    file: str
    offset: int

    @property
    def head(self) -> bytes:
        return self.block.partition(b"\r\n\r\n")[0]

    @property
    def payload(self) -> bytes:
        return self.block.partition(b"\r\n\r\n")[2]


class Archivist:
    """Someone at a terminal, with every host mapped to the sandbox."""

    def __init__(self, folder: Path, sandbox: Sandbox, name: str = "denmark") -> None:
        self.folder, self.sandbox = folder, sandbox
        self.collection = folder / name
        self.env: dict[str, str | None] = dict(sandbox.environment)
        self.connect_to = list(sandbox.connect_to)
        self._runs: list[Run] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_all()

    def start(self, *arguments: object, prepare: Prepare | None = None) -> Run:
        log = self.folder / f".{self.collection.name}-{len(self._runs)}"
        self._runs.append(Run(arguments, self.env, log, prepare))
        return self._runs[-1]

    def stop_all(self) -> None:
        for run in self._runs:
            if run.process.is_alive():
                run.kill()

    def run(self, *arguments: object, expect: int | None = 0) -> Run:
        run = self.start(*arguments).wait()
        assert expect is None or run.status == expect, f"exit {run.status}\n{run.out}\n{run.err}"
        return run

    @property
    def offline(self) -> list[str]:
        return [word for rule in self.connect_to for word in ("--connect-to", rule)]

    def arguments(self, seeds: str | None, *options: object, command: str = "crawl", **settings: Any) -> list[object]:
        """Settings are spelled web__hops=1. The pause and the browser are off unless a test sets them."""
        files = []
        if seeds is not None:
            (self.folder / "seeds.txt").write_text(seeds + "\n")
            files = ["seeds.txt"]
        settings = {"politeness__max_delay": 0, "network__retry_delay": 0.02, "web__browser": "never"} | settings
        assignments = [
            word for key, value in settings.items() for word in ("--set", f"{key.replace('__', '.')}={value}")
        ]
        return [command, *files, "-o", self.collection, "--contact", CONTACT, *assignments, *self.offline, *options]

    def crawl(self, seeds: str | None, *options: object, expect: int | None = 0, **settings: Any) -> Run:
        return self.run(*self.arguments(seeds, *options, **settings), expect=expect)

    def posts(self, *options: object) -> list[Json]:
        lines = self.run("export", self.collection, "--format", "jsonl", *options).out.split("\n")
        return [json.loads(line) for line in lines if line]

    def texts(self, *options: object) -> list[str]:
        """The first word of each exported post, which the tests use as its name."""
        return sorted(post["text"].split()[0] for post in self.posts(*options))

    def why(self, url: str) -> str:
        return self.run("why", self.collection, url).out

    def warcs(self, series: str = "*") -> list[Path]:
        return sorted(self.collection.glob(f"archive/*-{series}-*.warc.gz"))

    def records(self, type: str | None = None, series: str = "*") -> list[Record]:
        found = []
        for path in self.warcs(series):
            with path.open("rb") as file:
                records = ArchiveIterator(file, no_record_parse=True)
                for record in records:
                    headers, block = dict(record.rec_headers.headers), record.raw_stream.read()
                    url = headers.get("WARC-Target-URI", "")
                    found.append(Record(record.rec_type, url, headers, block, path.name, records.get_record_offset()))
        return [record for record in found if type in (None, record.type)]

    def captured(self, series: str = "web") -> set[str]:
        records = self.records(series=series)
        return {r.url for r in records if r.type in ("response", "revisit") and not r.url.endswith("/robots.txt")}

    @property
    def harvest(self) -> Path:
        return max((self.collection / "harvests").iterdir())

    def log(self) -> list[list[str]]:
        return [line.split() for line in (self.harvest / "crawl.log").read_text().splitlines()]

    def logged(self, url: str) -> list[str]:
        return [columns for columns in self.log() if columns[3] == url][-1]

    def gaps(self) -> list[Json]:
        return [json.loads(line) for line in (self.harvest / "gaps.jsonl").read_text().splitlines()]

    def summary(self) -> Any:
        return json.loads((self.harvest / "harvest.json").read_text())

    def everything_stored(self) -> bytes:
        paths = [path for path in self.collection.rglob("*") if path.is_file()]
        data = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths]
        return b"".join(data)

    def everything_written(self) -> bytes:
        return self.everything_stored() + "".join(run.out + run.err for run in self._runs).encode()

    def check_warcs(self) -> None:
        """What `warcio check` does."""
        assert self.warcs() and not list(self.collection.glob("archive/*.open"))
        for path in self.warcs():
            with path.open("rb") as file:
                for record in ArchiveIterator(file, check_digests="raise"):
                    record.content_stream().read()
                    assert record.digest_checker.passed is not False


def hits(sandbox: Sandbox, part: str) -> list[Hit]:
    """The requests with `part` in their URL."""
    return [hit for hit in sandbox.hits if part in hit.url and not hit.url.endswith("/robots.txt")]


def until(condition: Callable[[], object], timeout: float = 30) -> None:
    deadline = time.time() + timeout
    while not condition():
        assert time.time() < deadline, "waited in vain"
        time.sleep(0.005)
