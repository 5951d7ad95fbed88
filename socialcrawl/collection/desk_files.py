"""Where `serve` keeps its files. Jobs and digests name people, so an erasure removes them."""

import fcntl
import shutil
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection

DESK = ".serve"  # in the folder that is served
WHOLE_SET = ".set"  # in the place of a collection's name
JOB_LOCK = "lock"


def jobs_folder(root: Path, name: str) -> Path:
    return root / DESK / "jobs" / name


def digest_file(collection: Collection) -> Path:
    return collection.state / "digest.sqlite"


def server_log(root: Path) -> Path:
    return root / DESK / "diagnostic.log"


def is_job_running(folder: Path) -> bool:
    try:
        with (folder / JOB_LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def remove_desk_files(collection: Collection) -> None:
    """The output, uploads and exports of jobs that have ended, the digest, and the server's log."""
    digest_file(collection).unlink(missing_ok=True)
    for root in (collection.root, collection.root.parent):
        for name in (collection.root.name, WHOLE_SET):
            for job in jobs_folder(root, name).glob("[!.]*"):
                if not is_job_running(job):
                    with suppress(FileNotFoundError):
                        shutil.rmtree(job)
        for log in server_log(root).parent.glob(f"{server_log(root).name}*"):
            log.unlink()
