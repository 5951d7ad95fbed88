"""Erases from the files of a collection: WARCs, logs, records, and what is only kept in case."""

import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path

import msgspec

from socialcrawl.collection.desk_files import remove_desk_files
from socialcrawl.collection.erased import Erased
from socialcrawl.collection.folder import Collection
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.erasure.captures import Rewriter
from socialcrawl.maintenance.erasure.lines import Lines
from socialcrawl.maintenance.erasure.scrubber import Scrubber
from socialcrawl.maintenance.seed_editing import ref_of
from socialcrawl.reports.html import write_report
from socialcrawl.reports.summary import Summary
from socialcrawl.schema.tables import HARVESTS, LINES
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.own_list import OwnList
from socialcrawl.store import Store
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.util.batches import batched
from socialcrawl.util.files import copy_access, replacing, sha256_of
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.replacements import (
    COPY_REPLACED,
    REPLACED,
    Replacement,
    edition_of,
    old_copies,
    replacements,
    set_edition,
)

_FIRST_RELEASE = "socialcrawl/0.1.0"  # its reports had no names but those of seeds


def replace_warc(collection: Collection, path: Path, rewriter: Rewriter) -> None:
    """It is on record before it takes the old one's place."""
    patches = rewriter.patches(path)
    if (first := next(patches, None)) is None:
        return
    offsets = []
    with replacing(path.resolve()) as out:
        shutil.copyfile(path, draft := Path(out.name))
        copy_access(path, draft)
        for patch in chain([first], patches):
            out.seek(patch.offset)
            out.writelines(patch.data)
            offsets += patch.indexed
        out.flush()
        earlier = replacements(collection.root).get(path.name)
        set_edition(draft, edition := max(int(time.time()), earlier.edition + 1 if earlier else 0))
        done = Replacement(
            path.name, str(path.parent), sha256_of(path), sha256_of(draft), draft.stat().st_size, edition, offsets
        )
        collection.event_log.append(REPLACED, msgspec.structs.asdict(done), witness=True)


def replace_offloaded_copies(collection: Collection) -> None:
    """Of the WARCs that were brought back, or offloaded again elsewhere."""
    latest = replacements(collection.root)
    for copy in filter(Path.exists, old_copies(collection.root)):
        own = collection.warcs.path(copy.name)
        if own.exists() and edition_of(own) == latest[copy.name].edition:
            with replacing(copy) as out:
                shutil.copyfile(own, out.name)
                copy_access(copy, Path(out.name))
            collection.record(COPY_REPLACED, name=copy.name, folder=str(copy.parent))


def _rewrite(path: Path, change: Callable[[bytes], bytes]) -> bool:
    """Gives whether any line changed."""
    with path.open("rb") as lines:
        if all(change(line) == line for line in lines):
            return False
        lines.seek(0)
        with replacing(path) as out:
            out.writelines(map(change, lines))
    return True


def _json_without(path: Path, scrubber: Scrubber) -> bytes | None:
    """None if it is the same."""
    old = msgspec.json.decode(path.read_bytes())
    new = scrubber.json(old)
    return None if new == old else msgspec.json.format(msgspec.json.encode(new)) + b"\n"


def erase_from_records(collection: Collection, scrubber: Scrubber, lines: Lines) -> None:
    for path in sorted((*collection.records.glob("journal/*.jsonl"), *collection.harvests.rglob("[!.]*"))):
        if path.suffix == ".json" and (data := _json_without(path, scrubber)):
            _erase_from_report(collection, path.parent, data if path.name == "harvest.json" else None)
            with replacing(path) as out:
                out.write(data)
        elif change := lines.for_file(str(path.relative_to(collection.root))):
            _rewrite(path, change)
    for report in collection.harvests.glob("*/report.html"):
        if not report.with_name("harvest.json").exists():  # a stream's, which its closing makes anew
            report.unlink()
        else:
            _rewrite(report, lines.text)
    for path in sorted((*collection.records.glob("harvests/*.json"), *collection.records.glob("checks/*.json"))):
        if data := _json_without(path, scrubber):
            collection.keep(path, data)
    collection.event_log.rewrite(lines.event)


def erase_from_open_logs(store: Store, lines: Lines) -> None:
    """The store has the journal and the log of a harvest that was interrupted, and a rebuild goes by those."""
    for name in (
        file(harvest.id) for harvest in store.scan(HARVESTS, "state", "open") for file in (journal_file, log_file)
    ):
        change = lines.for_file(name)
        assert change is not None
        for batch in batched(store.scan(LINES, "file", name), 200):
            for chunk in batch:
                chunk.text = b"".join(map(change, BytesIO(chunk.text.encode()))).decode()
            store.transact(partial(store.put, LINES, batch))


def _erase_from_report(collection: Collection, folder: Path, summary: bytes | None) -> None:
    """It names seeds by their names, which only the summary tells from others'."""
    if summary and msgspec.json.decode(summary).get("software") != _FIRST_RELEASE:
        write_report(folder, collection.name, msgspec.json.decode(summary, type=Summary))


def _unpacked(data: bytes) -> Iterator[bytes]:
    """Each gzip member of a damaged file, as far as it can be read."""
    start = data.find(b"\x1f\x8b\x08")
    while start >= 0:
        unpacker = zlib.decompressobj(31)
        with suppress(zlib.error):
            for at in range(start, len(data), 4096):
                yield unpacker.decompress(data[at : at + 4096])
                if unpacker.eof:
                    break
        start = data.find(b"\x1f\x8b\x08", start + 1)


def spare_files(collection: Collection, scrubber: Scrubber) -> Iterator[Path]:
    """Those in damaged/ and set-aside/ that may hold the subject. They cannot be rewritten, and go whole."""
    for path in sorted((*collection.damaged.rglob("*"), *collection.set_aside.rglob("*"))):
        if path.is_file():
            name = path.name if path.parent == collection.damaged else path.parent.name
            is_warc, data = bool(series_of_file(name)), path.read_bytes()
            text = (b"".join(_unpacked(data)) if is_warc else data).decode(errors="replace")
            is_copy = path.parent != collection.damaged and collection.warcs.path(name).exists()
            if is_copy or not is_warc or series_of_file(name) in ("api", "views") or scrubber.text(text) != text:
                yield path


def erase_from_own_seeds(collection: Collection, plugins: Plugins, erased: Erased) -> None:
    with collection.setting_up():
        listed, reader = OwnList.read(collection.own_seeds), SeedReader(plugins)
        kept = [line for line in listed.lines if not ((ref := ref_of(reader, line)) and erased.has_ref(ref))]
        if kept != listed.lines:
            OwnList(kept, listed.columns).write(collection.own_seeds)


def remove_leftovers(collection: Collection) -> None:
    """Backups of the store, caches, the diagnostic log, and the drafts of commands that were killed."""
    state = collection.state
    remove_desk_files(collection)
    for path in (
        *state.glob("before-rebuild*"),
        *state.glob("tmp*"),
        state / "httpcache",
        *collection.root.rglob(".*.part"),
    ):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for path in collection.diagnostic_log.parent.glob("*"):
        os.truncate(path, 0) if path == collection.diagnostic_log else path.unlink()
