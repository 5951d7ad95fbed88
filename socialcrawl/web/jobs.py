"""A job is one command of the command line, in a process that outlives the server. Its folder tells how it stands."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from socialcrawl.collection.desk_files import JOB_LOCK, WHOLE_SET, is_job_running, jobs_folder
from socialcrawl.schema.journal import OPERATOR, operator
from socialcrawl.util import times
from socialcrawl.util.files import write_json
from socialcrawl.web.job_runner import INPUT, STATUS
from socialcrawl.web.served import ServedCollection, served_set

FORMAT = 1
SCHEDULER = "(schedule)"  # no user can have this name
HERE = "{job}/"  # at the start of an argument: the job's folder
UPLOADS = "{uploads}/"  # its input, under a path that stays the same, since an import's gaps go by their file's path
_ID = re.compile(r"\d{17}-[0-9a-f]{8}")
_TAIL = 40_000  # bytes of output that a page shows
_DAY = 24 * 3600
_KEPT_INPUT, _KEPT_EXPORT, _KEPT_JOB = _DAY, 7 * _DAY, 30 * _DAY
_KEPT_JOBS = 200  # of a collection


class Job(Struct):
    owner: str  # a collection's name, or WHOLE_SET
    kind: str
    arguments: list[str]
    then: list[str] = []  # if it is a preview: the arguments of the job that it is for
    result: str = ""  # the file that it writes
    identity: str = ""  # of its collection
    orders: str = ""  # that its collection had when it began
    again: str = ""  # the page of the form that it came from
    form: dict[str, str] = {}  # what was typed there, for as long as it is a preview
    is_readers: bool = False  # an export that a reader may have
    user: str = ""
    id: str = ""
    started: float = 0
    format: int = FORMAT

    @property
    def folder(self) -> Path:
        return jobs_folder(served_set().root, self.owner) / self.id

    @property
    def input(self) -> Path:
        return self.folder / INPUT

    @property
    def output(self) -> Path:
        return self.folder / "output.txt"

    @property
    def is_running(self) -> bool:
        return is_job_running(self.folder)

    @property
    def state(self) -> str:
        """One of running, done, attention, failed and cut."""
        if self.is_running:
            return "running"
        try:
            status = int((self.folder / STATUS).read_text())
        except (FileNotFoundError, ValueError):
            return "cut"
        return {0: "done", 3: "attention"}.get(status, "cut" if status < 0 else "failed")

    @property
    def has_succeeded(self) -> bool:
        return self.state in ("done", "attention")

    def text(self) -> tuple[str, bool]:
        """The end of its output, and whether there is more."""
        with suppress(FileNotFoundError), self.output.open("rb") as file:
            if is_cut := file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL)) > 0:
                file.readline()
            return file.read().decode(errors="replace"), is_cut
        return "", False

    def cancel(self) -> None:
        with suppress(OSError, ValueError):
            if self.is_running:
                os.killpg(int((self.folder / JOB_LOCK).read_text()), signal.SIGTERM)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def new_job(served: ServedCollection | None, kind: str, arguments: Sequence[str], then: Sequence[str] = ()) -> Job:
    """With an empty folder for its input. Without a collection it is for the whole set."""
    job = Job(served.name if served else WHOLE_SET, kind, list(arguments), list(then), user=operator())
    job.started = time.time()
    job.id = f"{times.digits17(job.started)}-{uuid.uuid4().hex[:8]}"
    if served:
        job.identity, job.orders = served.identity, served.orders
    job.input.mkdir(parents=True)
    return job


def _expanded(job: Job) -> Iterator[str]:
    uploads = job.folder.with_name(".uploads")
    if any(word.startswith(UPLOADS) for word in job.arguments) and not job.then:
        uploads.unlink(missing_ok=True)
        uploads.symlink_to(job.input)
    places = {HERE: job.folder, UPLOADS: job.input if job.then else uploads}
    for word in job.arguments:
        start = next(filter(word.startswith, places), "")
        yield str(places[start] / word.removeprefix(start)) if start else word


def start(job: Job, served: ServedCollection | None) -> Job:
    if served and not job.then and job.kind not in ("export", "gaps", "schedule"):  # those leave their own record
        note = next((word.removeprefix("--note=") for word in job.arguments if word.startswith("--note=")), "")
        served.collection.record("job", job=job.kind, note=note)
    environment = {name: value for name, value in os.environ.items() if name != "SOCIALCRAWL_STORE"}
    with (job.folder / JOB_LOCK).open("w") as lock, job.output.open("ab") as output:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_json(job.folder / "job.json", job)
        runner = [sys.executable, "-P", "-m", "socialcrawl.web.job_runner", str(job.folder), str(int(bool(job.then)))]
        process = subprocess.Popen(
            [*runner, str(lock.fileno()), *_expanded(job)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment | {OPERATOR: job.user, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"},
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        lock.write(str(process.pid))
    threading.Thread(target=process.wait, daemon=True).start()
    return job


def carry_out(preview: Job, served: ServedCollection | None) -> Job:
    """Raises FileNotFoundError if that has been done already."""
    job = new_job(served, preview.kind, preview.then)
    try:
        preview.input.replace(job.input)
    except FileNotFoundError:
        job.remove()
        raise
    job.result = preview.result
    preview.remove()
    return start(job, served)


def find_job(owner: str, id: str) -> Job | None:
    with suppress(OSError, ValueError):
        if _ID.fullmatch(id):
            job = msgspec.json.decode((jobs_folder(served_set().root, owner) / id / "job.json").read_bytes(), type=Job)
            return job if job.format == FORMAT else None
    return None


def jobs_of(served: ServedCollection | None) -> Iterator[Job]:
    """The latest first."""
    owner, identity = (served.name, served.identity) if served else (WHOLE_SET, "")
    ids = sorted((path.name for path in jobs_folder(served_set().root, owner).glob("[!.]*")), reverse=True)
    return (job for id in ids if (job := find_job(owner, id)) and job.identity == identity)


def is_outdated(export: Job, served: ServedCollection) -> bool:
    """An order has come since, so it may hold what is withdrawn."""
    return export.orders != served.orders


def tidy(served: ServedCollection | None) -> None:
    for number, job in enumerate(jobs_of(served)):
        if job.is_running:
            continue
        age = time.time() - job.started
        if age > (_KEPT_INPUT if job.then else _KEPT_JOB) or number >= _KEPT_JOBS:
            job.remove()
        elif not job.then:
            shutil.rmtree(job.input, ignore_errors=True)
            if served and job.result and (age > _KEPT_EXPORT or is_outdated(job, served)):
                (job.folder / job.result).unlink(missing_ok=True)
