"""The front page: what needs attention, and all the collections that the user has a role in."""

from contextlib import suppress
from dataclasses import dataclass, field

from django.http import HttpRequest, HttpResponse

from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web import access
from socialcrawl.web.attention import Alert, alerts_of, failed_jobs
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import show
from socialcrawl.web.served import ServedCollection, served_set
from socialcrawl.web.watcher import watcher


@dataclass
class Row:
    served: ServedCollection
    is_curated: bool
    description: str = ""
    alerts: list[Alert] = field(default_factory=list)
    due: float | None = None
    is_at_work: bool = False


def overview(request: HttpRequest) -> HttpResponse:
    rows = [Row(served, role >= Role.CURATOR) for served, role in access.roles(request).items()]
    for row in rows:
        row.alerts = alerts_of(row.served) if row.is_curated else []
        with suppress(SocialcrawlError, OSError):  # that is one of its alerts
            row.description = row.served.about.description
            if row.is_curated and row.served.is_harvested:
                row.is_at_work = bool(row.served.running) or not row.served.is_digest_current
                row.due = row.served.next_harvest
    is_administrator = access.user_of(request).is_superuser
    return show(
        request,
        "overview.html",
        curated=[row for row in rows if row.is_curated],
        others=[row for row in rows if not row.is_curated],
        troubled=sorted((row for row in rows if row.alerts), key=lambda row: not any(each.key for each in row.alerts)),
        may_create=access.may_create(request),
        unreadable=served_set().unreadable if is_administrator else {},
        set_alerts=list(failed_jobs(None)) if is_administrator else [],
        mail_problem=watcher.mail_problem if is_administrator else "",
        is_at_work=any(row.is_at_work for row in rows),
    )
