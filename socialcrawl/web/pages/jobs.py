"""Starting a job, following it to its end, and confirming a preview."""

import json
import re
from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from typing import IO, Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from socialcrawl.util.errors import InputError
from socialcrawl.web import access, jobs
from socialcrawl.web.attention import has_failed
from socialcrawl.web.jobs import Job, url_of
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import Form, errors_in, page_of, posted, show, text_field
from socialcrawl.web.served import ServedCollection, served_set

_RUNNING = {True: 10, False: 1}  # jobs of one user at once, by whether they curate
_CALL = re.compile(r"(?m)^(?:GET|POST) .*\n")
_CANCELLABLE = ("import", "export", "merge")  # and every preview. A harvest has its own Stop
# Each kind's name, and the button that confirms its preview.
KINDS = {
    "crawl": (_("Harvest"), _("Start the harvest")),
    "stream": (_("Stream"), _("Start the stream")),
    "patch": (_("Patch"), ""),
    "gaps": (_("Acknowledgement"), ""),
    "schedule": (_("Scheduled run"), ""),
    "import": (_("Import"), _("Import")),
    "export": (_("Export"), _("Export")),
    "merge": (_("Merge"), _("Merge")),
    "withdraw": (_("Withdrawal"), _("Withdraw")),
    "embargo": (_("Embargo"), _("Put it under embargo")),
    "erase": (_("Erasure"), _("Erase for good")),
    "restore": (_("Restoration"), _("Restore")),
    "locate": (_("Statement of where it is held"), ""),
}
STATES = {
    "running": _("Running"),
    "done": _("Done"),
    "attention": _("Done, but something needs attention"),
    "failed": _("Failed"),
    "cut": _("Cut off"),
}


def _check_room(request: HttpRequest, served: ServedCollection | None) -> None:
    is_curator = served is None or access.roles(request)[served] >= Role.CURATOR
    own = [
        job for job in islice(jobs.jobs_of(served), 50) if job.user == request.user.get_username() and job.is_running
    ]
    if len(own) >= _RUNNING[is_curator]:
        raise InputError(str(_("Wait until your earlier jobs have ended.")))


def prepare(
    request: HttpRequest, served: ServedCollection | None, kind: str, arguments: Sequence[str], then: Sequence[str] = ()
) -> Job:
    """Text from a form goes into `arguments` only as --option=TEXT, or through a file in the job's input."""
    _check_room(request, served)
    job = jobs.new_job(served, kind, arguments, then)
    job.again = request.path
    if then:
        job.form = {name: value for name, value in request.POST.dict().items() if name != "csrfmiddlewaretoken"}
    return job


def typed_before(request: HttpRequest, served: ServedCollection | None) -> dict[str, Any]:
    """What a form begins with: its address's query, or what was typed for a preview that it is reached from."""
    if id := request.GET.get("again"):
        return dict(_found(request, served, id).form)
    return request.GET.dict()


def launch(job: Job, served: ServedCollection | None) -> HttpResponse:
    return redirect(url_of(jobs.start(job, served), served))


def rows_of(found: Sequence[Job], served: ServedCollection | None) -> list[dict[str, Any]]:
    return [
        {"job": job, "url": url_of(job, served), "kind": KINDS[job.kind][0], "state": STATES[job.state]}
        for job in found
    ]


def _may_see(request: HttpRequest, served: ServedCollection, job: Job) -> bool:
    is_own_export = job.user == request.user.get_username() and job.is_readers and served.about.readers_export
    return access.roles(request)[served] >= Role.CURATOR or is_own_export


def _found(request: HttpRequest, served: ServedCollection | None, id: str) -> Job:
    job = jobs.find_job(served, id)
    if not job or (served and not _may_see(request, served, job)):
        raise Http404
    return job


@access.needs(Role.READER)
def listing(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    page = page_of(request, [job for job in jobs.jobs_of(served) if _may_see(request, served, job)])
    return show(request, "jobs.html", page=page, rows=rows_of(list(page), served))


def _has_result(job: Job, served: ServedCollection | None) -> bool:
    is_written = job.result and not job.then and job.state == "done" and (job.folder / job.result).exists()
    return bool(served and is_written and not jobs.is_outdated(job, served))


def _jobs_url(served: ServedCollection | None) -> str:
    return served.url("jobs") if served else reverse("set-orders")


def _may_dismiss(job: Job, served: ServedCollection | None) -> bool:
    return has_failed(job, served) and job in jobs.latest_of_each(served)


def _act(request: HttpRequest, served: ServedCollection | None, job: Job, form: Form) -> HttpResponse:
    if "dismiss" in request.POST:
        if _may_dismiss(job, served):
            jobs.dismiss(job, served)
        return redirect("overview")
    if "cancel" in request.POST:
        if not (job.then or job.kind in _CANCELLABLE):
            raise PermissionDenied
        job.cancel()
        if job.then and not job.is_running:
            job.remove()
            return redirect(_jobs_url(served))
        return redirect(url_of(job, served))
    if not (job.then and job.has_succeeded):
        raise PermissionDenied
    if job.kind == "erase" and not jobs.is_stale(job, served) and form.cleaned_data["name"] != _name_of(served):
        raise InputError(str(_("That is not the name, so nothing was erased.")))
    _check_room(request, served)
    try:
        started = jobs.carry_out(job, served)
    except FileNotFoundError:  # the form was sent twice
        return redirect(_jobs_url(served))
    if started.then:
        messages.warning(request, _("The collection had changed, so nothing was done. Here is a new preview."))
        return redirect(url_of(started, served))
    return redirect(served.url("harvest") if served and job.kind in ("crawl", "stream") else url_of(started, served))


def _name_of(served: ServedCollection | None) -> str:
    return served.name if served else served_set().root.name


def _job_page(request: HttpRequest, served: ServedCollection | None, id: str) -> HttpResponse:
    if request.method == "POST" and not jobs.find_job(served, id):  # the form was sent twice
        return redirect(_jobs_url(served))
    job, form = _found(request, served, id), Form(*posted(request))
    if job.kind == "erase" and job.then:
        form.fields["name"] = text_field(_("Type %s to confirm. This cannot be undone.") % _name_of(served))
    if form.is_valid():
        with errors_in(form):
            return _act(request, served, job, form)
    state = job.state  # before the output, which is whole once it has ended
    text, is_cut = job.text()
    calls = _CALL.findall(text) if job.then and job.kind in ("crawl", "stream") else []  # they would bury the price
    text, (title, button) = _CALL.sub("", text) if calls else text, KINDS[job.kind]
    return show(
        request,
        "job.html",
        job=job,
        form=form,
        title=title,
        button=button,
        state=state,
        state_label=STATES[state],
        text=text,
        calls="".join(calls),
        is_cut=is_cut,
        url=url_of(job, served),
        is_stale=jobs.is_stale(job, served),
        has_result=_has_result(job, served),
        missing=[(served, job.missing)] if job.missing else [],
        may_dismiss=_may_dismiss(job, served),
        may_cancel=job.then or job.kind in _CANCELLABLE,
    )


def _file(request: HttpRequest, served: ServedCollection | None, id: str, file: str) -> HttpResponseBase:
    job = _found(request, served, id)
    allowed = [job.output.name, *((job.result, f"{job.result}.statement.json") if _has_result(job, served) else ())]
    if file not in allowed:
        raise Http404
    content: IO[bytes] = (job.folder / file).open("rb")
    if file.endswith(".statement.json"):
        with content:
            statement = json.load(content) | {"known_to_be_missing": job.missing}
        content = BytesIO(json.dumps(statement, indent=2).encode())
    return FileResponse(content, as_attachment=True, filename=file, content_type="application/octet-stream")


job, download = access.needs(Role.READER)(_job_page), access.needs(Role.READER)(_file)


@access.for_set_administrators
def set_job(request: HttpRequest, id: str) -> HttpResponse:
    return _job_page(request, None, id)


@access.for_set_administrators
def set_download(request: HttpRequest, id: str, file: str) -> HttpResponseBase:
    return _file(request, None, id, file)
