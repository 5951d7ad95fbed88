"""Where `serve` keeps its files. Jobs and digests name people, so an erasure removes them."""

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.store.inventory import content
from socialcrawl.util.files import write_json

DESK = ".serve"  # in the folder that is served, and in each collection that has had a job
JOB_LOCK, JOB_FILE, JOB_STATUS = "lock", "job.json", "status"
JOB_DISMISSED = "dismissed"  # a file that names the user who has taken a failed job off the front page
# Kinds of which one job does not make up for another, as each has its own subjects or files.
ONE_OFF_JOBS = ("withdraw", "embargo", "erase", "restore", "import")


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


def remove_job(folder: Path) -> None:
    """Of a one-off that has failed, a note that names no subject stays until it is dismissed."""
    with suppress(FileNotFoundError):
        if not (note := _note_of_failure(folder)):
            shutil.rmtree(folder)
            return
        for path in folder.iterdir():
            if path.name not in (JOB_FILE, JOB_STATUS, JOB_LOCK):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        if note != json.loads((folder / JOB_FILE).read_bytes()):
            write_json(folder / JOB_FILE, note)


def _note_of_failure(folder: Path) -> dict[str, object]:
    if content(folder / JOB_STATUS) in (b"0", b"3") or (folder / JOB_DISMISSED).exists():
        return {}
    with suppress(ValueError, LookupError):
        job = json.loads(content(folder / JOB_FILE) or b"")
        if job["kind"] in ONE_OFF_JOBS and not job.get("then"):
            return {name: job[name] for name in ("format", "root", "kind", "user", "id", "started")} | {"arguments": []}
    return {}


def remove_desk_files(collection: Collection) -> None:
    """The output, uploads and exports of its own and its set's jobs that have ended, the digest, and the server's log."""
    digest_file(collection).unlink(missing_ok=True)
    for root in (collection.root, collection.root.parent):
        for job in jobs_folder(root).glob("[!.]*"):
            if not is_job_running(job):
                remove_job(job)
        for log in server_log(root).parent.glob(f"{server_log(root).name}*"):
            log.unlink()
