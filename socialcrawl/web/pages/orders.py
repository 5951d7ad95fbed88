"""Withdrawal, embargo, erasure and restoring, each after its preview."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from socialcrawl.publish.locating import order_lines
from socialcrawl.web import access
from socialcrawl.web.job_runner import INPUT
from socialcrawl.web.jobs import HERE, jobs_of
from socialcrawl.web.models import Role
from socialcrawl.web.pages import jobs
from socialcrawl.web.pages.frame import Form, date_field, errors_in, lines_field, page_of, posted, show, text_field
from socialcrawl.web.served import ServedCollection, served_set

_SUBJECTS = "subjects.txt"


class OrderForm(Form):
    what = lines_field(
        _("What"),
        _("Posts, accounts or pages by their URLs, handles such as @name, or whole hosts. One a line."),
        required=True,
        most=200_000,
    )
    kind = forms.ChoiceField(
        label=_("Order"),
        widget=forms.RadioSelect,
        initial="withdraw",
        choices=[
            ("withdraw", _("Withdraw: nobody can see it, but the evidence stays")),
            ("embargo", _("Embargo: withdraw it until a date")),
            ("erase", _("Erase: remove it for good")),
            ("restore", _("Restore: undo a withdrawal")),
            ("locate", _("Only state where it is held")),
        ],
    )
    until = date_field(_("End of the embargo"), _("It is shown again from the start of that day, in UTC."))
    reason = text_field(_("Reason"), _("It is kept even after an erasure, so give a case number and no name."))

    def clean(self) -> dict[str, Any]:
        kind, until = self.cleaned_data.get("kind"), self.cleaned_data.get("until")
        if kind == "embargo" and not (until and until > datetime.now(UTC).date()):
            self.add_error("until", _("An embargo needs a date after today."))
        elif until and kind != "embargo":
            self.add_error("until", _("Only an embargo has an end. Choose that, or clear the date."))
        if kind == "erase" and not self.cleaned_data.get("reason"):
            self.add_error("reason", _("An erasure needs a reason."))
        return self.cleaned_data


def _preview(request: HttpRequest, served: ServedCollection | None, given: dict[str, Any]) -> HttpResponse:
    """The subjects go through a file, so that none of them can be taken for the name of one."""
    kind, root = given["kind"], served.collection.root if served else served_set().root
    subjects = [str(root), f"{HERE}{INPUT}/{_SUBJECTS}"]
    order = ["withdraw" if kind == "embargo" else kind, *subjects, f"--reason={given['reason']}"]
    order += [f"--until={given['until']}"] if kind == "embargo" else []
    preview = ["locate", *subjects] if kind == "locate" else [*order, "--dry-run"]
    then = [] if kind == "locate" else [*order, "--yes", "--no-preview"] if kind == "erase" else order
    job = jobs.prepare(request, served, kind, preview, then)
    (job.input / _SUBJECTS).write_text(given["what"], "utf-8")
    return jobs.launch(job, served)


def _orders(request: HttpRequest, served: ServedCollection | None) -> HttpResponse:
    form = OrderForm(*posted(request), initial=jobs.typed_before(request, served))
    if form.is_valid():
        with errors_in(form):
            return _preview(request, served, form.cleaned_data)
    if not served:
        return show(request, "orders.html", form=form, rows=jobs.rows_of(list(islice(jobs_of(None), 20)), None))
    lines = served.kept("order lines", served.withdrawals, lambda: order_lines(served.withdrawals)[::-1])
    return show(request, "orders.html", form=form, page=page_of(request, lines))


of_collection = access.needs(Role.CURATOR)(_orders)


@access.for_set_administrators
def of_set(request: HttpRequest) -> HttpResponse:
    if not served_set().is_set:
        raise Http404
    return _orders(request, None)
