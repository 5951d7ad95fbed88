"""What needs a curator's attention. The overview, the mail and the metrics all take it from here."""

import math
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from socialcrawl.collection import control
from socialcrawl.frontier.money import dollars, micro
from socialcrawl.schema.causes import CAUSES
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.digest import Digest
from socialcrawl.web.jobs import jobs_of
from socialcrawl.web.served import ServedCollection, served_set

_UNWATCHED = ("schedule", "crawl", "stream", "patch", "import", "merge", "withdraw", "embargo", "erase")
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
    if running in control.FETCHING and control.is_paused(served.collection):
        yield Alert("", _("Its harvest is paused."), harvest)
    yield from _failed_job(served)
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


def _failed_job(served: ServedCollection) -> Iterator[Alert]:
    """The latest of those that nobody may have watched to the end."""
    job = next((job for job in islice(jobs_of(served), 20) if job.kind in _UNWATCHED and not job.then), None)
    harvests = served.digest.harvests if served.digest else []
    if job and not (harvests and harvests[0].started > job.started + 60 and harvests[0].status != "unfinished"):
        has_not_run = (
            job.kind == "schedule"
            and job.state == "attention"
            and (due := served.next_harvest) is not None
            and due < job.started
        )
        if job.state in ("failed", "cut") or has_not_run:
            text = (
                _("Its schedule could not be kept.") if job.kind == "schedule" else _("Its latest job did not finish.")
            )
            yield Alert(f"job {job.kind}", text, reverse("job", args=[served.name, job.id]))


def _of_digest(served: ServedCollection, digest: Digest) -> Iterator[Alert]:
    if digest.error:
        yield Alert("unreadable", _("It cannot be read."), served.url("harvest"), digest.error)
    is_settled = not served.running and served.is_digest_current
    if digest.undone:
        text = _("An order has yet to take effect everywhere.")
        yield Alert("order" if is_settled else "", text, served.url("orders"), digest.undone[0])
    if digest.is_unfinished and is_settled:
        yield Alert(f"interrupted {digest.harvests[0].id}", _("Its harvest was interrupted."), served.url("harvest"))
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
