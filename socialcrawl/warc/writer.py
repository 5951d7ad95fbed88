"""One WARC file while it is being written, and the steps that close it."""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.tables import FILES, LINES, WarcFile
from socialcrawl.store import Store
from socialcrawl.util.files import sync_folder
from socialcrawl.warc import own_index

OPEN = ".open"


class OpenWarc:
    """Holds a lock on its file, so that recovery can tell a live writer from a dead one."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.length = 0
        self.captures = 0
        self.sha256 = hashlib.sha256()
        self._synced = 0
        while True:
            self._descriptor = os.open(folder / (name + OPEN), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            if os.fstat(self._descriptor).st_nlink:
                break
            self.release()  # recovery took it for a dead worker's, in the moment before it was locked
        sync_folder(folder)

    def append(self, *groups: Iterable[bytes]) -> list[int]:
        """Write all of the groups or, if that fails, none. Gives the length of each."""
        sha256, lengths, pending = self.sha256.copy(), [], bytearray()
        try:
            for group in groups:
                lengths.append(0)
                for chunk in group:
                    lengths[-1] += len(chunk)
                    pending += chunk
                    if len(pending) > 1 << 20:
                        self._drain(pending, sha256)
            self._drain(pending, sha256)
        except BaseException:
            os.ftruncate(self._descriptor, self.length)
            raise
        self.sha256 = sha256
        self.length += sum(lengths)
        return lengths

    def _drain(self, pending: bytearray, sha256: "hashlib._Hash") -> None:
        sha256.update(pending)
        while pending:
            del pending[: os.write(self._descriptor, pending)]

    def sync(self) -> None:
        if self._synced != self.length:
            os.fsync(self._descriptor)
            self._synced = self.length

    def release(self) -> None:
        os.close(self._descriptor)


def seal(collection: Collection, store: Store, file: WarcFile, sha256: str) -> None:
    """Close a WARC whose every byte is committed, then publish its index. Safe to repeat after a crash."""
    if (known := store.get(FILES, file.name)) and known.sha256:  # a commit that seemed to fail did not
        return
    path = collection.archive / file.name
    if not path.exists():
        path.with_name(file.name + OPEN).rename(path)
        sync_folder(collection.archive)
    keys: list[str] = []

    def lines() -> Iterator[bytes]:
        for chunk in store.scan(LINES, "file", file.name):
            keys.append(chunk.key)
            yield from chunk.text.encode().splitlines(keepends=True)

    own_index.publish(collection, file.name, lines())
    file.sha256 = sha256

    def record() -> None:
        store.put(FILES, [file])
        store.delete(LINES, keys)

    store.transact(record)
