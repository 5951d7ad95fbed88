"""A job is one command of the command line, in a process that outlives the server. Its folder tells how it stands."""

import fcntl
import hashlib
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
from itertools import islice
from pathlib import Path

import msgspec
from django.urls import reverse
from django.utils.translation import gettext as _
from msgspec import Struct

from socialcrawl.collection.desk_files import (
    DESK,
    JOB_DISMISSED,
    JOB_FILE,
    JOB_LOCK,
    JOB_STATUS,
    ONE_OFF_JOBS,
    is_job_running,
    jobs_folder,
    remove_job,
)
from socialcrawl.schema.journal import OPERATOR, operator
from socialcrawl.util import times
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import write_json
from socialcrawl.web.job_runner import INPUT
from socialcrawl.web.missing import missing_from
from socialcrawl.web.served import ServedCollection, served_set

FORMAT = 1
SCHEDULER = "(schedule)"  # no user can have this name
HERE = "{job}/"  # at the start of an argument: the job's folder
UPLOADS = "{uploads}/"  # its input, under a path that stays the same, since an import's gaps go by their file's path
_ID = re.compile(r"\d{17}-[0-9a-f]{8}")
_TAIL = 40_000  # bytes of output that a page shows
_DAY = 24 * 3600
_KEPT_INPUT, _KEPT_EXPORT, _KEPT_JOB = _DAY, 7 * _DAY, 30 * _DAY
_KEPT_BESIDE_A_HARVEST = 300  # seconds, for a reader's export
_KEPT_JOBS = 200  # of a collection
_ALONE = ("crawl", "stream", "import", "patch")  # kinds that need the collection to themselves
_NEVER_HELD_UP = ("withdraw", "embargo")  # they bind whatever is held, now or later
_confirming = threading.Lock()


class Job(Struct):
    root: str  # of its collection, or of the set
    kind: str
    arguments: list[str]
    then: list[str] = []  # if it is a preview: the arguments of the job that it is for
    result: str = ""  # the file that it writes
    orders: str = ""  # that its collection had when it began
    harvest: str = ""  # how the latest one stood then
    basis: str = ""  # if it is a preview: a digest of all that it rests on
    again: str = ""  # the page of the form that it came from
    form: dict[str, str] = {}  # what was typed there, for as long as it is a preview
    is_readers: bool = False  # an export that a reader may have
    missing: list[str] = []  # if it is an export: what was known to be missing when it began
    user: str = ""
    id: str = ""
    started: float = 0
    format: int = FORMAT

    @property
    def folder(self) -> Path:
        return jobs_folder(Path(self.root)) / self.id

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
            status = int((self.folder / JOB_STATUS).read_text())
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

    @property
    def is_dismissed(self) -> bool:
        return (self.folder / JOB_DISMISSED).exists()

    def cancel(self) -> None:
        with suppress(OSError, ValueError):
            if self.is_running:
                os.killpg(int((self.folder / JOB_LOCK).read_text()), signal.SIGTERM)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _root_of(served: ServedCollection | None) -> Path:
    return served.collection.root if served else served_set().root


def url_of(job: Job, served: ServedCollection | None) -> str:
    return reverse("job", args=[served.name, job.id]) if served else reverse("set-job", args=[job.id])


def offline() -> list[str]:
    """For the commands that fetch."""
    return [f"--connect-to={rule}" for rule in served_set().connect_to]


def _basis(served: ServedCollection | None, kind: str) -> str:
    """Whatever is harvested meanwhile, an import takes no more than it showed."""
    collections = [served] if served else served_set().collections.values()
    states = [(each.instructions, kind != "import" and each.harvest_state) for each in collections]
    return hashlib.sha256(repr(states).encode()).hexdigest()


def is_stale(preview: Job, served: ServedCollection | None) -> bool:
    """It may no longer show what confirming it would do."""
    return bool(preview.basis) and preview.basis != _basis(served, preview.kind)


def new_job(served: ServedCollection | None, kind: str, arguments: Sequence[str], then: Sequence[str] = ()) -> Job:
    """With an empty folder for its input. Without a collection it is for the whole set."""
    job = Job(str(_root_of(served)), kind, list(arguments), list(then), user=operator())
    job.started = time.time()
    job.id = f"{times.digits17(job.started)}-{uuid.uuid4().hex[:8]}"
    job.orders, job.harvest = (served.orders, repr(served.harvest_state)) if served else ("", "")
    job.basis = _basis(served, kind) if then and kind not in _NEVER_HELD_UP else ""
    job.missing = missing_from(served) if served and kind == "export" else []
    (_root_of(served) / DESK).mkdir(mode=0o700, exist_ok=True)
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


def _uploads(job: Job) -> set[str]:
    return set() if job.then else {word for word in job.arguments if word.startswith(UPLOADS)}


def start(job: Job, served: ServedCollection | None) -> Job:
    for earlier in jobs_of(served) if (uploads := _uploads(job)) else ():
        if _uploads(earlier) == uploads:  # noted now, since an erasure takes the files' names away
            _mark_dismissed(earlier)
    if served and not job.then and job.kind not in ("export", "gaps", "schedule"):  # those leave their own record
        note = next((word.removeprefix("--note=") for word in job.arguments if word.startswith("--note=")), "")
        served.collection.record("job", job=job.kind, note=note)
    environment = {name: value for name, value in os.environ.items() if name != "SOCIALCRAWL_STORE"}
    with (job.folder / JOB_LOCK).open("w") as lock, job.output.open("ab") as output:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_json(job.folder / JOB_FILE, job)
        runner = [sys.executable, "-P", "-m", "socialcrawl.web.job_runner", str(job.folder / JOB_STATUS)]
        process = subprocess.Popen(
            [*runner, str(int(bool(job.then))), str(lock.fileno()), *_expanded(job)],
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
    """A stale one is only made anew. Raises FileNotFoundError if that has been done already."""
    with _confirming:
        if not preview.input.exists():
            raise FileNotFoundError
        if is_stale(preview, served):
            job = new_job(served, preview.kind, preview.arguments, preview.then)
            job.form = preview.form
        elif preview.kind in _ALONE and served and _is_busy(served, preview.kind):
            raise InputError(_("The collection is busy. The preview is kept, so try again when it is done."))
        else:
            job = new_job(served, preview.kind, preview.then)
        job.result, job.again = preview.result, preview.again
        preview.input.replace(job.input)
        preview.remove()
        return start(job, served)


def _is_busy(served: ServedCollection, kind: str) -> bool:
    """A job holds the collection's lock only once its command has started. A stream may make way for a crawl."""
    jobs = (job.kind for job in islice(jobs_of(served), 50) if job.kind in _ALONE and not job.then and job.is_running)
    return any(other and (kind, other) != ("crawl", "stream") for other in (served.running, *jobs))


def find_job(served: ServedCollection | None, id: str) -> Job | None:
    root = _root_of(served)
    with suppress(OSError, ValueError):
        if _ID.fullmatch(id):
            job = msgspec.json.decode((jobs_folder(root) / id / JOB_FILE).read_bytes(), type=Job)
            # A preview from before its folder was moved or copied would be carried out in the old place.
            if job.format == FORMAT and (job.root == str(root) or not job.then):
                return msgspec.structs.replace(job, root=str(root))
    return None


def _folders(served: ServedCollection | None) -> list[Path]:
    return sorted(jobs_folder(_root_of(served)).glob("[0-9]" * 17 + "-*"), reverse=True)


def jobs_of(served: ServedCollection | None) -> Iterator[Job]:
    """The latest first."""
    return filter(None, (find_job(served, folder.name) for folder in _folders(served)))


def _task(job: Job) -> object:
    """A job stands in for earlier ones with the same."""
    if job.kind in ONE_OFF_JOBS:
        return job.id
    if job.kind == "merge":
        return tuple(job.arguments)
    return "crawl" if job.kind in ("stream", "schedule") else job.kind


def latest_of_each(served: ServedCollection | None) -> list[Job]:
    def find() -> list[Job]:
        latest: dict[object, Job] = {}
        for job in (job for job in jobs_of(served) if not (job.then or job.is_readers)):
            latest.setdefault(_task(job), job)
        return list(latest.values())

    if not served:
        return find()
    return served.kept("latest jobs", sorted(jobs_folder(served.collection.root).glob(f"*/{JOB_FILE}")), find)


def dismiss(job: Job, served: ServedCollection | None) -> None:
    if served:
        served.collection.record("dismiss", job=job.kind)
    _mark_dismissed(job)


def _mark_dismissed(job: Job) -> None:
    (job.folder / JOB_DISMISSED).write_text(operator(), "utf-8")


def is_outdated(export: Job, served: ServedCollection) -> bool:
    """An order has come since. A reader's is also if a harvest or an audit may have found posts deleted."""
    if export.orders != served.orders:
        return True
    if not export.is_readers:
        return False
    is_old = not export.is_running and time.time() - export.output.stat().st_mtime > _KEPT_BESIDE_A_HARVEST
    return export.harvest != repr(served.harvest_state) or (is_old and bool(served.running))


def tidy(served: ServedCollection | None, erased_at: float) -> None:
    """A job from before the latest erasure was running then, or the erasure would have removed it."""
    for number, folder in enumerate(_folders(served)):
        if is_job_running(folder):
            continue
        job, age = find_job(served, folder.name), time.time() - times.seconds(times.from_digits(folder.name))
        is_over = age > _KEPT_JOB or number >= _KEPT_JOBS if job and not job.then else age > _KEPT_INPUT
        if is_over or (job and job.started < erased_at and (job.then or job.kind != "erase")):
            remove_job(folder)
        elif job and not job.then:
            shutil.rmtree(job.input, ignore_errors=True)
            if served and job.result and (age > (_DAY if job.is_readers else _KEPT_EXPORT) or is_outdated(job, served)):
                (folder / job.result).unlink(missing_ok=True)
