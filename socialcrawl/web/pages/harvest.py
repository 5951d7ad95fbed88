"""Starting a harvest, watching it, and steering it."""

from contextlib import suppress
from itertools import islice

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from socialcrawl.collection import control
from socialcrawl.frontier.money import dollars
from socialcrawl.reports.live import live_state
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web import access
from socialcrawl.web.attention import alerts_of
from socialcrawl.web.jobs import jobs_of, offline
from socialcrawl.web.models import Role
from socialcrawl.web.pages import jobs
from socialcrawl.web.pages.frame import Form, errors_in, posted, show, text_field
from socialcrawl.web.served import ServedCollection

_HARVESTS = ("crawl", "stream", "patch", "schedule")
_STATES = {
    "running": _("Running"),
    "paused": _("Paused"),
    "stopping": _("Stopping"),
    "closing": _("Closing: making the index, the views and the report"),
}


class StartForm(Form):
    length = text_field(_("Length of a stream"), _("Such as 90m, 12h or 2d. Empty for until you stop it."), most=20)

    def clean_length(self) -> str:
        try:
            if length := self.cleaned_data["length"]:
                times.duration(length)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        return str(length)


def _act(request: HttpRequest, served: ServedCollection, form: StartForm) -> HttpResponse:
    action = request.POST.get("action", "")
    if action in control.ACTIONS:
        messages.success(request, control.ACTIONS[action](served.collection))
        return redirect(served.url("harvest"))
    kind, where = "stream" if action == "stream" else "crawl", f"--output={served.collection.root}"
    length = [f"--for={form.cleaned_data['length']}"] if kind == "stream" and form.cleaned_data["length"] else []
    then = [kind, where, *length, *offline()]
    return jobs.launch(jobs.prepare(request, served, kind, ["crawl", where, "--dry-run"], then), served)


@access.needs(Role.CURATOR)
def harvest(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    form = StartForm(*posted(request), initial=jobs.typed_before(request, served))
    if form.is_valid():
        with errors_in(form):
            return _act(request, served, form)
    live, due, has_seeds, running = None, None, True, served.running
    with suppress(SocialcrawlError):  # the alerts tell of that
        has_seeds, due = served.has_seeds, served.next_harvest
        if running in control.FETCHING:
            with served.opened() as opened:
                live = live_state(opened)
    job = next((job for job in islice(jobs_of(served), 20) if job.kind in _HARVESTS and not job.then), None)
    digest, is_starting = served.digest, bool(job and job.is_running and not running)
    return show(
        request,
        "harvest.html",
        form=form,
        live=live,
        running=running,
        is_starting=is_starting,
        state_label=_STATES[live.state]
        if live
        else _("Busy: %s") % running
        if running
        else _("Working")
        if is_starting
        else _("Not running"),
        latest=jobs.rows_of([job], served)[0] if job else None,
        alerts=alerts_of(served),
        digest=digest,
        spent=dollars(digest.spent) if digest else "",
        due=due,
        has_seeds=has_seeds,
    )
