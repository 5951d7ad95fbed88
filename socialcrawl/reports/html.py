"""report.html: one page that needs no network and no script."""

from pathlib import Path

from socialcrawl.frontier.money import dollars
from socialcrawl.reports import overview, wording
from socialcrawl.reports.summary import Summary
from socialcrawl.util import times
from socialcrawl.util.files import replacing
from socialcrawl.util.pages import render


def write_report(folder: Path, name: str, summary: Summary) -> None:
    page = render(
        "socialcrawl.reports",
        "report.html",
        name=name,
        s=summary,
        iso=times.iso,
        dollars=dollars,
        figures=list(wording.figures(summary)),
        new=wording.sections(summary, new=True),
        standing=wording.sections(summary, new=False),
        other_gaps=list(wording.other_gaps(summary)),
        bar_rows=overview.bar_rows(summary),
        unknowable=summary.unknowable,
        step=overview.step_name(summary),
        shaded=overview.shaded(summary),
        decisions=overview.decisions(summary),
    )
    with replacing(folder / "report.html") as out:
        out.write(page)
