"""Runs an audit as a harvest of its own, so that its replies are archived and its calls are paid from a budget."""

from socialcrawl.collection.opened import open_collection
from socialcrawl.engine import process
from socialcrawl.fetch.routes import parse_connect_to
from socialcrawl.frontier.money import dollars
from socialcrawl.harvest import inputs, run
from socialcrawl.harvest.planning import Planner
from socialcrawl.harvest.recovery import recover
from socialcrawl.maintenance.audit import Audit
from socialcrawl.reports.html import write_report
from socialcrawl.reports.summary import unknowable
from socialcrawl.reports.wording import gap_lines
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import write_json
from socialcrawl.util.terminal import show


def run_audit(options: inputs.RunOptions, sample: int | None, dry_run: bool) -> int:
    """Gives the exit status."""
    parse_connect_to(options.connect_to)
    settings = process.settings_for(options)
    with open_collection(options.collection, options.store) as opened:
        collection, last = opened.collection, latest_harvest(opened.store)
        if last is None or (not last.finished and last.kind != "audit"):
            raise SocialcrawlError("the collection has an unfinished harvest; finish it first")
        plugins = inputs.plugins_as_harvested(
            opened, options.settings | options.from_scrapy | {"discover.hashtags": None}
        )
        # An interrupted audit draws the same sample again.
        audit = Audit(opened, plugins, sample, lot=opened.store.first(HARVESTS, "state", "closed", 1)[0].id)
    asked = sum(len(survey.sample) for survey in audit.surveys.values())
    options.say(
        f"The audit asks for {asked:,} posts. It will cost about {dollars(audit.price)}, and at most budget.usd = {plugins.settings.budget.usd:g}."
    )
    if dry_run:
        return 0
    with run.session_on(collection, plugins, options, "audit") as session:
        Planner(session).record_start("audit", [], options.components)
        recover(session)
        audit.queue(session)
        summary = process.work_through(session, options, settings, 1)
        if not summary.harvest.finished:
            show("The audit was interrupted. Run the same command to resume.")
            return 1
        findings = audit.findings(session.store, session.harvest)
    write_json(
        collection.harvests / session.harvest / "audit.json", {"format": 1, "confidence": 0.95, "findings": findings}
    )
    summary.findings = [
        *(line for finding in findings for line in finding.lines()),
        "Ranges are 95% confidence intervals.",
    ]
    summary.unknowable = unknowable(plugins, audit.surveys)
    write_report(collection.harvests / session.harvest, collection.name, summary)
    for line in (*summary.findings, *gap_lines(summary)):
        show(line)
    show(f"Spent at most {dollars(summary.harvest.spent)}. What no audit can show:")
    for line in summary.unknowable:
        show(f"  {line}")
    return summary.exit_status
