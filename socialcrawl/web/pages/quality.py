"""Quality by seed, suggested seeds, and patching and acknowledging gaps."""

import hashlib
from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from socialcrawl.maintenance import seed_editing
from socialcrawl.reports.gaps import GAP_ID, NamedGap
from socialcrawl.schema.causes import CAUSES
from socialcrawl.util.errors import InputError
from socialcrawl.web import access
from socialcrawl.web.digest import Rows, SeedQuality
from socialcrawl.web.jobs import offline
from socialcrawl.web.models import Role
from socialcrawl.web.pages import jobs
from socialcrawl.web.pages.frame import Form, errors_in, page_of, posted, show, text_field
from socialcrawl.web.served import ServedCollection

_SHOWN = {"open": _("Open"), "minor": _("Minor"), "acknowledged": _("Acknowledged")}


def _suggestions(served: ServedCollection) -> list[tuple[str, int]]:
    listed = {line.text for line in served.own_seeds.lines}
    return [each for each in (served.digest.suggested if served.digest else ()) if each[0] not in listed]


@access.needs(Role.CURATOR)
def by_seed(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    served.check_is_settled()
    form, suggested = Form(*posted(request)), _suggestions(served)
    if form.is_valid():
        with errors_in(form):
            if not (chosen := [seed for seed, _posts in suggested if seed in request.POST.getlist("seed")]):
                raise InputError(str(_("Tick the seeds that you want to add.")))
            reading = seed_editing.read_content(served.collection, "suggested", "\n".join(chosen).encode(), {})
            seed_editing.add_seeds(served.collection, reading, "suggested", partial(messages.success, request))
            return redirect(served.url("quality"))
    state, words = request.GET.get("state", ""), request.GET.get("words", "").strip()
    rows = Rows(served.collection, "seeds", SeedQuality, [state] if state else [], words)
    return show(
        request,
        "quality.html",
        form=form,
        page=page_of(request, rows),
        suggested=suggested,
        state=state,
        gaps_url=served.url("gaps"),
    )


class GapsForm(Form):
    reason = text_field(_("Reason"), _("Kept with an acknowledgement."))
    action = forms.ChoiceField(
        choices=[(name, name) for name in ("patch", "acknowledge", "reopen", "patch-all", "acknowledge-all")]
    )


def _gaps_state(served: ServedCollection, is_as_shown: bool) -> str:
    """A page shows the digest's gaps, which may be behind."""
    state = served.digest.state if is_as_shown and served.digest else served.state
    return hashlib.sha256(state.encode()).hexdigest()


def _act(request: HttpRequest, served: ServedCollection, form: GapsForm, cause: str) -> HttpResponse:
    action, _dash, is_for_all = form.cleaned_data["action"].partition("-")
    names = [cause or "all"] if is_for_all else list(filter(GAP_ID.fullmatch, request.POST.getlist("gap")))
    if not names:
        raise InputError(str(_("Tick the gaps first.")))
    if is_for_all and request.POST.get("seen") != _gaps_state(served, is_as_shown=False):
        raise InputError(
            str(_("The gaps may have changed since that page was shown, so nothing was done. Look again."))
        )
    root = str(served.collection.root)
    if action == "patch":
        return jobs.launch(jobs.prepare(request, served, "patch", ["patch", root, *names, *offline()]), served)
    arguments = ["gaps", root, *names, f"--{action}", f"--reason={form.cleaned_data['reason']}"]
    return jobs.launch(jobs.prepare(request, served, "gaps", arguments), served)


@access.needs(Role.CURATOR)
def gaps(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    served.check_is_settled()
    form, words = GapsForm(*posted(request)), request.GET.get("words", "").strip()
    cause = name if (name := request.GET.get("cause", "")) in CAUSES else ""
    shown = name if (name := request.GET.get("shown", "")) in _SHOWN else "open"
    if form.is_valid():
        with errors_in(form):
            return _act(request, served, form, cause)
    seen = _gaps_state(served, is_as_shown=True)  # before the rows are read
    groups = [f"{shown} {name}" for name in ([cause] if cause else CAUSES)]
    page = page_of(request, Rows(served.collection, "gaps", NamedGap, groups, words))
    return show(
        request,
        "gaps.html",
        form=form,
        page=page,
        rows=[(gap, CAUSES[gap.cause]) for gap in page],
        cause=cause,
        causes=[
            (name, each.title)
            for name, each in CAUSES.items()
            if name == cause or (served.digest and name in served.digest.causes)
        ],
        shown=shown,
        kinds=_SHOWN,
        seen=seen,
        may_take_all=shown == "open" and not words,
        ticked=request.POST.getlist("gap"),
    )
