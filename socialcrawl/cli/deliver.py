"""Commands that get a collection to its readers."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from socialcrawl.cli import options
from socialcrawl.util.errors import InputError
from socialcrawl.util.terminal import say, show

if TYPE_CHECKING:
    from socialcrawl.publish.merge import Merge

_PATH = click.Path(path_type=Path)


@click.command(short_help="Write the posts, URLs or WARCs in another format.")
@options.collection
@click.option(
    "--format",
    "form",
    default="jsonl",
    show_default=True,
    help="Such as csv, xlsx, wacz or bag. `socialcrawl plugins` lists all.",
)
@click.option("-o", "--output", type=_PATH, help="Standard output unless given.")
@click.option("--query", help="Only posts that match, as in `socialcrawl search`.")
@click.option("--dry-run", is_flag=True, help="Only count the posts that are selected and left out.")
@click.option("--for-reader", is_flag=True, hidden=True)  # what `serve` gives one
@options.selection
@options.store
def export(
    collection: Path,
    form: str,
    output: Path | None,
    query: str | None,
    dry_run: bool,
    store: str | None,
    **filters: Any,
) -> None:
    """Export COLLECTION. Access formats hold only in-scope posts; a bag without filters holds everything."""
    from socialcrawl.export import export
    from socialcrawl.export.formats import exporter_for, preview

    if query is not None and not query.strip():  # as from a variable that was not set
        raise InputError("--query is empty. To export everything, leave it out")
    output = None if str(output) == "-" else output
    if output is None and not dry_run and exporter_for(form).binary and sys.stdout.isatty():
        raise InputError(f"{form} is not text: name a file with -o")
    if form == "heritrix" and output and output.suffix == ".seeds":
        form = "heritrix-seeds"
    selection = options.selection_from(query=query or "", **filters)
    if dry_run:
        statement = preview(collection, form, selection, store)
    else:
        statement = export(collection, form, output or sys.stdout.buffer, selection, store)
    sys.stdout.flush()
    written, left_out = (
        ", ".join(f"{n:,} {what}" for what, n in statement[part].items()) for part in ("written", "left_out")
    )
    if uncounted := statement.get("left_out_uncounted"):
        left_out = ", ".join(filter(None, (left_out, f"any that are {' or '.join(uncounted)}")))
    gaps = sum(sum(counts.values()) for counts in statement["known_gaps"].values())
    say(
        f"{'Selected' if dry_run else 'Exported'} {written or 'nothing'}. Left out: {left_out or 'nothing'}. Known gaps in its harvests: {gaps:,}."
    )
    for line in statement.get("lost", ()):
        say(f"Lost: {line}")
    if "behind" in statement:
        say(f"Warning: {statement['behind']}")


@click.command(short_help="Merge into a pywb collection, a folder of WARCs, or OutbackCDX.")
@options.collection
@click.argument("target")
@click.option("--folder", type=_PATH, help="Where the WARCs go, if not into TARGET. OutbackCDX needs it.")
@click.option("--index", type=_PATH, help="The index to merge into, if TARGET has several.")
@click.option("--acl", hidden=True, expose_value=False)  # 0.1.0 wrote access rules there
@click.option(
    "--keys",
    type=click.Choice(["surt", "openwayback", "host", "url"]),
    help="The style of the index's keys, if its lines do not show it. Later merges keep to it.",
)
@click.option("--index-api", is_flag=True, help="Also copy and index the API and metadata WARCs. They hold bystanders.")
@click.option("--dry-run", is_flag=True, help="Verify and show the plan.")
@click.option("--undo", is_flag=True, help="Take back the last merge into TARGET.")
@click.option("--forget", is_flag=True, help="TARGET is gone or has moved: no longer try to reach it.")
@options.store
def merge(
    collection: Path,
    target: str,
    index_api: bool,
    dry_run: bool,
    undo: bool,
    forget: bool,
    keys: str | None,
    store: str | None,
    **places: Path | None,
) -> None:
    """Verify COLLECTION, then add what is new in it to TARGET. Safe to repeat and to interrupt."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.publish import merge_records
    from socialcrawl.publish.enforcing import caught_up, merging_turn
    from socialcrawl.publish.merge import Merge, OrderWaits
    from socialcrawl.publish.targets import MergeTarget
    from socialcrawl.publish.upkeep import reach_targets

    source = Collection.existing(collection)
    if forget:
        if dry_run or undo:
            raise InputError("--forget goes with neither --dry-run nor --undo")
        with merging_turn(source):
            show(f"Forgot {merge_records.forget(source, target):,} merges. No withdrawal will reach that place.")
        return
    where = MergeTarget.find(target, source.name, **places)
    while True:
        with suppress(OrderWaits), caught_up(source, store, merging_turn(source), targets=False) as told:
            if not (dry_run or undo):  # so that the plan goes by a target that is up to date
                reach_targets(source)
            with where.locked():
                if undo:
                    _undo(Merge(source, where), dry_run)
                else:
                    _merge(Merge(source, where), dry_run, index_api, keys)
            # Again, since a merge can take over WARCs that were there already.
            problems = [] if dry_run else reach_targets(source, None if undo else where)
            break
        say("Making way for a withdrawal. The merge goes on after it.")
    for line in (*(each.text for each in told), *problems):
        show(line)
    sys.exit(3 if problems or any(each.undone for each in told) else 0)


def _undo(merging: "Merge", dry_run: bool) -> None:
    record = merging.undo(dry_run)
    done = "Would take back" if dry_run else "Took back"
    show(f"{done} merge {record.id}: {len(record.copied)} WARCs, and the index lines of {len(record.indexed)}")
    if urls := merging.left_without_views():
        show(
            "The earlier views of these show deleted or withdrawn posts, and stay withheld. The next merge brings new ones:"
        )
        for url in urls:
            show(f"  {url}")


def _merge(merging: "Merge", dry_run: bool, index_api: bool, keys: str | None) -> None:
    plan, where = merging.plan(index_api, keys), merging.target
    for warning in plan.warnings:
        say(f"Warning: {warning}")
    for name in sorted({*plan.copy, *plan.index}):
        steps = [step for step, names in (("copy", plan.copy), ("index", plan.index)) if name in names]
        show(f"{' and '.join(steps)}: {name}")
    for warning in () if dry_run else merging.apply(plan):
        say(f"Warning: {warning}")
    if plan.private:
        show(f"Left out: {plan.private:,} API and metadata WARCs, which hold bystanders.")
    if plan.copy or plan.index:
        done = "Would merge" if dry_run else "Merged"
        show(
            f"{done} {len(plan.copy)} WARCs ({plan.size / 1e6:,.1f} MB) into {where.folder}; index: {where.index or where.name}"
        )
    else:
        show("The target already has everything." if not plan.private else "The target already has everything else.")


@click.command(short_help="Check digests, indexes, revisits and checksums.")
@click.argument("paths", nargs=-1, required=True, type=_PATH)
@click.option("--against", multiple=True, metavar="INDEX", help="Another collection that holds revisits' originals.")
def verify(paths: tuple[Path, ...], against: tuple[str, ...]) -> None:
    """Check collections, folders, or single WARC and ARC files, from any crawler."""
    from socialcrawl.maintenance.verifying import verify_all

    records = files = problems = 0
    for name, findings in verify_all(paths, against):
        for line in (*findings.problems, *findings.notes):
            show(f"{name}: {line}" if name else line)
        records, files, problems = records + findings.records, files + findings.files, problems + len(findings.problems)
    show(f"{records:,} records in {files:,} files: {problems or 'no'} problems")
    sys.exit(1 if problems else 0)


@click.command(short_help="Browse the collection in pywb, on this machine only.")
@options.collection
@click.option("--port", default=8080, show_default=True, type=click.IntRange(1, 65535))
@options.pywb
@click.option("--set-up", is_flag=True, help="Only install pywb, if there is none, without asking.")
@click.option("--index-api", is_flag=True, help="Also serve the API and metadata WARCs. They hold bystanders.")
@options.store
def replay(collection: Path, port: int, pywb: str | None, set_up: bool, index_api: bool, store: str | None) -> None:
    """Serve COLLECTION with pywb, bound to loopback, until Ctrl-C. If there is no pywb, it offers to install one."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.publish.replay import make_ready, serve

    source = Collection.existing(collection)
    if set_up:
        show(f"pywb is ready: {options.pywb_program(pywb, agreed=True)}")
        return
    make_ready(source, store)
    sys.exit(serve(source, port, options.pywb_program(pywb), index_api))
