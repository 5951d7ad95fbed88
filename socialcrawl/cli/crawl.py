"""Commands that harvest."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from socialcrawl.cli import options
from socialcrawl.util.terminal import show

if TYPE_CHECKING:
    from socialcrawl.harvest.inputs import RunOptions
    from socialcrawl.reports.summary import Summary

# Options that are short for a setting.
_SETTINGS = {
    "contact": "contact",
    "platform": "seeds.platform",
    "columns": "seeds.columns",
    "metadata": "seeds.metadata",
    "encoding": "seeds.encoding",
    "heritrix_action": "heritrix.action",
}
_SETTINGS |= {name: f"scope.{name}" for name in ("lang", "country", "radius", "box", "polygon")}

_scope = options.together(
    click.option("--lang", metavar="da,fo", help="Languages in scope: ISO 639 codes or BCP 47 tags."),
    click.option("--country", metavar="DK,FO", help="Countries in scope, with their top-level domains."),
    click.option("--radius", metavar="LAT,LON,KM", help="A circle that is in scope."),
    click.option("--box", metavar="W,S,E,N", help="A box that is in scope."),
)
_assignments = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Any setting. Repeatable.")
_harvesting = options.together(
    click.argument("seeds", nargs=-1),
    click.option(
        "-o", "--output", "collection", required=True, type=click.Path(path_type=Path), help="The collection."
    ),
    click.option("--add", is_flag=True, help="SEEDS join the remembered seed files, and do not replace them."),
    click.option("--contact", metavar="URL", help="Where site owners can read about the crawl. Required once."),
    _scope,
    click.option("--polygon", metavar="FILE", help="A GeoJSON area that is in scope."),
    options.seed_reading,
    click.option(
        "--dedupe-against", multiple=True, metavar="INDEX", help="An index file, a folder of them, or a CDX server."
    ),
    click.option("--heritrix-action", metavar="DIR", help="Hand discovered URLs to a running Heritrix."),
    _assignments,
    click.option(
        "--with-plugin", "with_plugins", multiple=True, metavar="NAME", help="Add a plugin to the collection."
    ),
    click.option("--without-plugin", "without_plugins", multiple=True, metavar="NAME", help="Take one out of it."),
    click.option("--note", default="", help="Recorded with this run's changes to seeds and settings."),
    click.option("--workers", type=click.IntRange(1, 256), help="Processes. The default suits the machine."),
    options.store,
    options.connect_to,
)


def settings_from(params: dict[str, Any]) -> dict[str, Any]:
    """Takes the options that are settings out of `params`."""
    from socialcrawl.config.registry import schema

    short = [f"{key}={value}" for name, key in _SETTINGS.items() if (value := params.pop(name, None)) is not None]
    settings = dict(map(schema().assignment, (*params.pop("assignments", ()), *short)))
    sources = list(params.pop("dedupe_against", ()))
    return settings | ({"warc.dedupe_against": sources} if sources else {})


def _run_options(params: dict[str, Any]) -> "RunOptions":
    from socialcrawl.harvest.inputs import RunOptions

    settings = settings_from(params)
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    return RunOptions(settings=settings, confirm=partial(click.confirm, err=True) if at_terminal else None, **params)


def options_from_arguments(arguments: Sequence[str]) -> "RunOptions":
    params = crawl.make_context("crawl", list(arguments)).params
    if params.pop("workers") not in (None, 1) or params.pop("dry_run"):
        raise click.UsageError("--workers and --dry-run need `socialcrawl crawl`")
    return _run_options(params)


def print_summary(summary: "Summary") -> None:
    from socialcrawl.reports.wording import summary_lines

    for line in summary_lines(summary):
        show(line)


@click.command(short_help="Harvest seeds. Again: resume, or fetch what is new.")
@_harvesting
@options.window
@click.option("--dry-run", is_flag=True, help="Show the first calls, missing credentials and the most it can cost.")
def crawl(workers: int | None, dry_run: bool, **params: Any) -> None:
    """Harvest SEEDS into a collection.

    Run it again to resume an interrupted harvest, or to fetch what is new. The collection remembers its seed files,
    its settings and --since, which `--since none` lifts.
    """
    if dry_run:
        from socialcrawl.harvest.dry_run import dry_run as preview

        for line in preview(_run_options(params)):
            show(line)
        return
    from socialcrawl.engine import process

    summary = process.crawl(_run_options(params), workers)
    print_summary(summary)
    sys.exit(summary.exit_status)


@click.command(short_help="Follow live streams, and crawl what they link to.")
@_harvesting
@click.option("--for", "length", metavar="15m", help="How long. Until Ctrl-C, unless given.")
def stream(workers: int | None, length: str | None, **params: Any) -> None:
    """Follow SEEDS on the platforms' live streams: searches, hashtags, accounts and `PLATFORM stream ...` lines."""
    from socialcrawl.engine import process
    from socialcrawl.util import times

    request = _run_options(params)
    try:
        request.stream_for = max(times.duration(length), 0.001) if length else float("inf")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--for") from None
    summary = process.crawl(request, workers)
    print_summary(summary)
    sys.exit(summary.exit_status)


@click.command(short_help="Try the gaps again, or fetch URLs once.")
@options.collection
@click.argument("seeds", metavar="[URL|FILE|GAP]...", nargs=-1)
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting, for this patch only.")
@click.option("--contact", metavar="URL", help="If the collection has only imports, and so has none yet.")
@click.option("--encoding", metavar="NAME", help="Of files that are not in UTF-8.")
@click.option("--note", default="", help="Recorded with the patch.")
@options.store
@options.connect_to
def patch(**params: Any) -> None:
    """Try again for all that is missing, or fetch the given URLs and seed files once. The seed list stays as it is.

    GAP is an id or a cause, as `socialcrawl gaps` takes them.
    """
    from socialcrawl.engine import process

    summary = process.patch(_run_options(params))
    print_summary(summary)
    sys.exit(summary.exit_status)


@click.command("import", short_help="Bring in files that other tools wrote.")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", "collection", required=True, type=click.Path(path_type=Path), help="The collection.")
@click.option("--public", is_flag=True, help="The donor says that the account was public.")
@click.option("--also", multiple=True, metavar="NAME", help="Take what an importer holds back. It gives the name.")
@click.option("--dry-run", is_flag=True, help="List what would be taken and left.")
@click.option(
    "--importer", default="", metavar="NAME", help="If it is not recognised. `socialcrawl plugins` lists them."
)
@_scope
@_assignments
@click.option("--note", default="", help="Recorded with the import.")
@options.store
def import_files(
    files: tuple[Path, ...], public: bool, also: tuple[str, ...], dry_run: bool, importer: str, **params: Any
) -> None:
    """Import the posts in FILES, folders or zips into a collection. No network is used, and no capture is replaced."""
    from socialcrawl.maintenance.importing import run
    from socialcrawl.maintenance.importing.dry_run import DryRun
    from socialcrawl.maintenance.importing.sources import ImportOptions

    arguments = files, _run_options(params), ImportOptions(importer, public, frozenset(map(str.lower, also)))
    if dry_run:
        trial = DryRun(*arguments)
        for line in trial.lines():
            show(line)
        sys.exit(3 if trial.problems else 0)
    summary = run.import_files(*arguments)
    print_summary(summary)
    sys.exit(summary.exit_status)


@click.command()
@click.argument("folder", default="demo", type=click.Path(path_type=Path))
def demo(folder: Path) -> None:
    """Harvest the bundled sandbox, offline."""
    from socialcrawl.cli.demo import run_demo

    run_demo(folder)
