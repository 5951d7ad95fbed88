"""The command that shows what is missing."""

import sys
from pathlib import Path

import click

from socialcrawl.cli import options
from socialcrawl.util.terminal import show


@click.command(short_help="List all that is still missing, worst first.")
@options.collection
@click.argument("names", metavar="[WHAT]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Also list minor and acknowledged gaps.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a gap.")
@click.option("--acknowledge", "event", flag_value="acknowledge", help="They stay on record, but cause no exit 3.")
@click.option("--reopen", "event", flag_value="reopen", help="Take an acknowledgement back.")
@click.option("--reason", "--note", default="", help="Kept in records/ with the acknowledgement.")
@options.store
def gaps(
    collection: Path,
    names: tuple[str, ...],
    everything: bool,
    as_json: bool,
    event: str | None,
    reason: str,
    store: str | None,
) -> None:
    """List what is missing across harvests, each with what to do. Exit 3 if any needs attention.

    WHAT is a gap's id, a URL, a seed, a cause such as `robots`, or `all`.
    """
    import msgspec

    from socialcrawl.collection.opened import open_collection
    from socialcrawl.reports.gap_list import GapList
    from socialcrawl.schema.causes import CAUSES

    if event and not names:
        raise click.UsageError(f"--{event} needs a gap's id, a URL, a seed, a cause, or `all`")
    with open_collection(collection, store) as opened:
        found = GapList(opened, names, everything or event == "reopen")
        if event:
            changed = found.record(event, reason)
            show(f"{'Reopened' if event == 'reopen' else 'Acknowledged'} {len(changed):,} gaps.")
            for gap in changed[:20]:
                show(f"  {gap}")
            return
    if as_json:
        rows = (msgspec.to_builtins(gap) | {"advice": CAUSES[gap.cause].advice} for gap in found.gaps)
        sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
    else:
        for line in found.lines():
            show(line)
    sys.exit(found.exit_status)
