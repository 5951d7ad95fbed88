"""Where `serve` keeps its files. Jobs and digests name people, so an erasure removes them."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection

DESK = ".serve"  # in the folder that is served, and in each collection that has had a job
JOB_LOCK = "lock"


def jobs_folder(root: Path) -> Path:
    """A collection's jobs are in its own folder, so that they go wherever that does."""
    return root / DESK / "jobs"


def digest_file(collection: Collection) -> Path:
    return collection.state / "digest.sqlite"


def server_log(root: Path) -> Path:
    return root / DESK / "diagnostic.log"


def files_below(folder: Path) -> Iterator[Path]:
    """But for uploads and exports, which are no part of a collection."""
    return (path for path in folder.rglob("*") if DESK not in path.relative_to(folder).parts)


def is_job_running(folder: Path) -> bool:
    try:
        with (folder / JOB_LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def remove_desk_files(collection: Collection) -> None:
    """The output, uploads and exports of its own and its set's jobs that have ended, the digest, and the server's log."""
    digest_file(collection).unlink(missing_ok=True)
    for root in (collection.root, collection.root.parent):
        for job in jobs_folder(root).glob("[!.]*"):
            if not is_job_running(job):
                with suppress(FileNotFoundError):
                    shutil.rmtree(job)
        for log in server_log(root).parent.glob(f"{server_log(root).name}*"):
            log.unlink()
