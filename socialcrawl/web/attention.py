"""What needs a curator's attention. The overview, the mail and the metrics all take it from here."""

import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from socialcrawl.collection import control
from socialcrawl.collection.desk_files import ONE_OFF_JOBS
from socialcrawl.collection.orders import ERASURE_DUE, erasures_due
from socialcrawl.frontier.money import dollars, micro
from socialcrawl.publish.merge_records import merge_records, target_name
from socialcrawl.schema.causes import CAUSES
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.digest import Digest, stamps
from socialcrawl.web.jobs import Job, latest_of_each, url_of
from socialcrawl.web.served import ServedCollection, served_set

_UNFINISHED = {
    "schedule": gettext_lazy("Its schedule could not be kept."),
    "crawl": gettext_lazy("A harvest did not finish."),
    "stream": gettext_lazy("A stream did not finish."),
    "patch": gettext_lazy("A patch did not finish."),
    "import": gettext_lazy("An import did not finish."),
    "export": gettext_lazy("An export did not finish."),
    "merge": gettext_lazy("A merge did not finish."),
    "withdraw": gettext_lazy("A withdrawal did not finish."),
    "embargo": gettext_lazy("Setting an embargo did not finish."),
    "erase": gettext_lazy("An erasure did not finish."),
    "restore": gettext_lazy("A restoration did not finish."),
}
_BEGINNING = 10  # seconds in which an erasure may be between two of its steps
_HARVESTS_AHEAD = 3  # that a disk should have room for


class Alert(NamedTuple):
    key: str  # one that has been mailed is not mailed again while it stands. Empty if it is no news
    text: str  # it names no person, since it is mailed
    url: str
    detail: str = ""


def alerts_of(served: ServedCollection) -> list[Alert]:
    try:
        return list(_alerts(served))
    except (SocialcrawlError, OSError) as error:
        return [Alert("unreadable", _("It cannot be read."), served.url("harvest"), redacted(str(error)))]


def _alerts(served: ServedCollection) -> Iterator[Alert]:
    settings, running, harvest = served.plugins.settings, served.running, served.url("harvest")
    _orders = served.withdrawals  # raises if what is withdrawn is not known
    if served.collection.erasure_plan.exists() and running != "erase":
        yield Alert("half erased", _("An erasure was cut off. It is taken up again by itself."), served.url("orders"))
    elif running not in ("erase", "withdraw") and (due := erasures_due(served.collection)):
        text = _("An erasure waits. It is tried again when a harvest has ended or WARCs are back, and each hour.")
        changed = max((each[2] for each in stamps(*due) if each), default=0) / 1e9
        yield Alert(f"erasure {due[0].stem}" if time.time() - changed > _BEGINNING else "", text, served.url("orders"))
    if running in control.FETCHING and control.is_paused(served.collection):
        yield Alert("", _("Its harvest is paused."), harvest)
    yield from failed_jobs(served)
    if not served.is_harvested:
        if served.has_seeds:
            yield Alert("", _("It has seeds, but has not been harvested yet."), harvest)
        else:
            yield Alert("", _("It has no seeds yet."), served.url("add-seeds"))
    elif digest := served.digest:
        yield from _of_digest(served, digest)
        if (total := settings.budget.total_usd) and digest.spent >= 0.9 * micro(total):
            text = _("It has spent %(spent)s of its total budget of %(total)s.")
            yield Alert(
                f"budget {total}",
                text % {"spent": dollars(digest.spent), "total": dollars(micro(total))},
                served.url("settings"),
            )
    if served.collection.archive.exists():
        yield from disk_alerts(served.collection.archive, served.digest.last_bytes if served.digest else 0, harvest)


def _is_made_up_for(job: Job, served: ServedCollection) -> bool:
    """On the command line."""
    if job.kind in ONE_OFF_JOBS:
        return False
    if job.kind == "merge":
        target = target_name(job.arguments[2])
        done = (each for each in merge_records(served.collection)[0] if each.state == "done" and each.target == target)
        return any(each.id > job.id for each in done)
    harvests = served.digest.harvests if served.digest else []
    kinds = ("crawl", "stream") if job.kind == "schedule" else (job.kind,)
    later = (each for each in harvests if each.started > job.started + 60 and each.status != "unfinished")
    return any(each.kind in kinds for each in later)


def has_failed(job: Job, served: ServedCollection | None) -> bool:
    """And nothing has made up for it."""
    if job.kind not in _UNFINISHED or job.is_dismissed:
        return False
    state = job.state
    due = served.next_harvest if served and job.kind == "schedule" and state == "attention" else None
    has_not_run = due is not None and due < job.started
    is_cut = state == "cut" and job.kind != "export"  # which loses nothing, and can be cancelled
    return (state == "failed" or is_cut or has_not_run) and not (served and _is_made_up_for(job, served))


def failed_jobs(served: ServedCollection | None) -> Iterator[Alert]:
    """Nobody may have watched them to the end. Without a collection, those of the whole set."""
    for job in latest_of_each(served) if served or served_set().is_set else ():
        if has_failed(job, served):
            key = f"job {job.id if job.kind in ONE_OFF_JOBS else job.kind}"
            yield Alert(key, str(_UNFINISHED[job.kind]), url_of(job, served))


def _of_digest(served: ServedCollection, digest: Digest) -> Iterator[Alert]:
    if digest.error:
        yield Alert("unreadable", _("It cannot be read."), served.url("harvest"), digest.error)
    is_settled = not served.running and served.is_digest_current
    if undone := [line for line in digest.undone if line != ERASURE_DUE]:
        text = _("An order has yet to take effect everywhere.")
        yield Alert("order" if is_settled else "", text, served.url("orders"), undone[0])
    if digest.is_unfinished and is_settled:
        yield Alert(f"interrupted {digest.harvests[0].id}", _("Its harvest was interrupted."), served.url("harvest"))
    if not served.running and (count := len(served.new_seeds)):
        text = ngettext("%s seed has not been harvested yet.", "%s seeds have not been harvested yet.", count)
        yield Alert("", text % f"{count:,}", served.url("harvest"))
    for cause, count in digest.open_gaps.items():
        new = digest.new_gaps.get(cause, 0)
        text = ngettext("%(cause)s: %(count)s gap", "%(cause)s: %(count)s gaps", count)
        text %= {"cause": CAUSES[cause].title, "count": f"{count:,}"}
        text += _(", %(count)s new") % {"count": f"{new:,}"} if new else ""
        key = f"gaps {cause} {digest.harvests[0].id}" if new and not digest.is_unfinished else ""
        yield Alert(key, f"{text}.", served.url("gaps", cause=cause))


def disk_alerts(folder: Path, harvest_bytes: int, url: str) -> Iterator[Alert]:
    """It is news again each time that the free space has halved."""
    usage = shutil.disk_usage(folder)
    wanted = max(usage.total * served_set().config.disk_free_percent / 100, _HARVESTS_AHEAD * harvest_bytes)
    if usage.free < wanted:
        text = _("Its disk is filling: %(free)s of %(total)s are free.")
        sizes = {"free": filesizeformat(usage.free), "total": filesizeformat(usage.total)}
        yield Alert(f"disk {int(math.log2(wanted / max(usage.free, 1)))}", text % sizes, url)
