"""Commands that take material out of access, or out of the collection, and that say where it is."""

import sys
from pathlib import Path

import click

from socialcrawl.cli import options
from socialcrawl.cli.telling import tell
from socialcrawl.util import times
from socialcrawl.util.errors import InputError
from socialcrawl.util.terminal import show

_subjects = options.together(
    click.option("--encoding", default="utf-8", metavar="NAME", help="Of a file that is not in UTF-8, such as cp1252."),
    options.store,
)
_what = click.argument("what", nargs=-1, required=True)
_dry_run = click.option("--dry-run", is_flag=True, help="Only list all that would go.")


@click.command(short_help="Take a post, account, page or host out of access.")
@options.collections
@_what
@click.option("--reason", default="", help="Kept in records/.")
@click.option("--until", type=options.Moment(), help="An embargo, which ends by itself at this time.")
@_dry_run
@_subjects
def withdraw(
    root: Path, what: tuple[str, ...], reason: str, until: float | None, dry_run: bool, encoding: str, store: str | None
) -> None:
    """Take WHAT out of views, search, exports, replay, merged targets and future harvests. The evidence stays.

    WHAT is a post, an account or a page as a seed names it, a host, a SURT prefix, or a file of these.
    """
    from socialcrawl.publish import withdraw as access
    from socialcrawl.publish.members import Members
    from socialcrawl.publish.naming import Naming

    members, naming = Members(root, store), Naming(what, encoding)
    if dry_run:
        show(f"Nothing is changed. This would be withdrawn{f' until {times.iso(until)}' if until else ''}:")
    sys.exit(tell(access.preview(members, naming) if dry_run else access.withdraw(members, naming, reason, until)))


@click.command()
@options.collections
@_what
@click.option("--reason", default="", help="Kept in records/.")
@click.option("--dry-run", is_flag=True, help="Only list the orders that would end.")
@_subjects
def restore(root: Path, what: tuple[str, ...], reason: str, dry_run: bool, encoding: str, store: str | None) -> None:
    """Undo a withdrawal."""
    from socialcrawl.publish.members import Members
    from socialcrawl.publish.naming import Naming
    from socialcrawl.publish.restore import restore

    sys.exit(tell(restore(Members(root, store), Naming(what, encoding), reason, dry_run)))


@click.command(short_help="Remove a post, account, page or host for good.")
@options.collections
@_what
@click.option("--reason", required=True, help="Kept in records/, so leave the subject's name out of it.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--no-preview", is_flag=True, help="With --yes: do not list what will go, so that no log names it.")
@_dry_run
@_subjects
def erase(
    root: Path,
    what: tuple[str, ...],
    reason: str,
    yes: bool,
    no_preview: bool,
    dry_run: bool,
    encoding: str,
    store: str | None,
) -> None:
    """Remove WHAT from the WARCs and all else that the collection and its merged targets keep. It cannot be undone.

    WHAT is as for `withdraw`. If the command is cut off, give it again.
    """
    from socialcrawl.maintenance.erasure import erasing
    from socialcrawl.publish.members import Members
    from socialcrawl.publish.naming import Naming

    members, naming = Members(root, store), Naming(what, encoding)
    if not reason.strip():
        raise InputError("--reason is empty")
    if dry_run:
        show("Nothing is changed. This would be erased:")
        sys.exit(tell(erasing.preview(members, naming)))
    if not (yes and no_preview):
        show("This will be erased:")
        tell(erasing.preview(members, naming))
    if not (yes or sys.stdin.isatty()):
        raise InputError("nothing was erased: there is no terminal to ask at, so give --yes")
    if not (yes or click.confirm("Erase this for good?", err=True)):
        raise InputError("nothing was erased")
    sys.exit(max(tell(erasing.erase(members, naming, reason)), 3 * (len(members.failed) > 0)))


@click.command(short_help="State where something is held and shown, or list the orders.")
@options.collections
@click.argument("what", nargs=-1)
@_subjects
def locate(root: Path, what: tuple[str, ...], encoding: str, store: str | None) -> None:
    """State where WHAT is held and shown, with merged targets, earlier exports and offloaded WARCs.

    WHAT is as for `withdraw`. Without it, list the orders that stand.
    """
    from socialcrawl.publish import locating
    from socialcrawl.publish.members import Members
    from socialcrawl.publish.naming import Naming

    members = Members(root, store)
    sys.exit(tell(locating.locate(members, Naming(what, encoding)) if what else locating.standing_orders(members)))


@click.command(short_help="Move closed WARCs to other storage.")
@options.collection
@click.argument("folder", type=click.Path(path_type=Path))
@options.store
def offload(collection: Path, folder: Path, store: str | None) -> None:
    """Move the closed WARCs to FOLDER, check them there, and record where they are. Safe to repeat and to interrupt."""
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.maintenance.offload import offload

    with open_collection(collection, store) as opened:
        moved = offload(opened, folder)
    show(f"Offloaded {moved.count:,} WARCs ({moved.size / 1e6:,.1f} MB) to {folder.resolve()}, and checked them there.")
    if moved.left:
        show(f"{moved.left:,} stay in archive/, since they are still open or are not this collection's.")
