"""Commands that look after a collection."""

import shlex
import sys
from collections import Counter
from pathlib import Path

import click

from socialcrawl.cli import options
from socialcrawl.cli.telling import tell
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.terminal import say, show


@click.command(short_help="Show the latest harvest, also while it runs.")
@options.collections
@options.store
def status(root: Path, store: str | None) -> None:
    """Show what the latest harvest of each collection came to, or how far it has come."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.collection.withdrawals import Withdrawals
    from socialcrawl.publish.enforcing import unfinished
    from socialcrawl.publish.locating import order_lines
    from socialcrawl.publish.members import Members
    from socialcrawl.reports.status import status_of

    def show_one(collection: Collection) -> int:
        with open_collection(collection.root, store) as opened:
            for line in (*status_of(opened), *order_lines(opened.withdrawals)):
                show(line)
        for folder, count in Counter(collection.warcs.offloaded.values()).items():
            show(f"Offloaded: {count:,} WARCs, to {folder}")
        return tell(unfinished(collection))

    members, statuses = Members(root, store), {0}
    for collection in members.all:
        show(f"== {collection.name}")
        try:
            if collection in members.unharvested:
                for line in ("It has harvested nothing yet.", *order_lines(Withdrawals(collection))):
                    show(line)
            else:
                statuses.add(show_one(collection))
        except SocialcrawlError as error:  # it must not hide the others
            if not members.is_set:
                raise
            show(f"Could not be read: {error}")
            statuses.add(1)
    sys.exit(1 if 1 in statuses else max(statuses))


@click.command(short_help="Ask the platforms again, and report what was missed.")
@options.collection
@click.option(
    "--sample", default=400, show_default=True, type=click.IntRange(1), help="Posts to ask for, of each platform."
)
@click.option("--all", "everything", is_flag=True, help="Ask for every post.")
@click.option("--dry-run", is_flag=True, help="Only state the price.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting, for this audit only.")
@options.store
@options.connect_to
def audit(
    collection: Path,
    sample: int,
    everything: bool,
    dry_run: bool,
    assignments: tuple[str, ...],
    store: str | None,
    connect_to: tuple[str, ...],
) -> None:
    """Re-hydrate a sample of the posts and repeat the searches. Posts found deleted are marked."""
    from socialcrawl.cli.crawl import settings_from
    from socialcrawl.harvest.inputs import RunOptions
    from socialcrawl.maintenance.auditing import run_audit

    request = RunOptions(
        collection, settings=settings_from({"assignments": assignments}), connect_to=connect_to, store=store
    )
    sys.exit(run_audit(request, None if everything else sample, dry_run))


@click.command(short_help="Test seeds and linked URLs, and list the troubled.")
@options.collection
@click.option("--links", default=1000, show_default=True, type=click.IntRange(0), help="Linked pages to test.")
@click.option("--replay", is_flag=True, help="Test nothing live, but open captured pages in pywb.")
@click.option("--pages", default=20, show_default=True, type=click.IntRange(1), help="With --replay: how many.")
@options.pywb
@options.store
@options.connect_to
def check(
    collection: Path,
    links: int,
    replay: bool,
    pages: int,
    pywb: str | None,
    store: str | None,
    connect_to: tuple[str, ...],
) -> None:
    """Test the web seeds and a sample of linked pages, and keep the history. Exit 3 if something needs attention."""
    from socialcrawl.maintenance.check import check

    if replay:
        sys.exit(_check_replay(collection, store, pages, options.pywb_program(pywb)))
    outcome = check(collection, store, links, connect_to)
    for line in outcome.lines():
        show(line)
    sys.exit(3 if outcome.is_alarming else 0)


def _check_replay(root: Path, store: str | None, pages: int, program: str) -> int:
    from socialcrawl.collection.folder import Collection
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.maintenance.replay_check import check_replay, write_patch_list
    from socialcrawl.publish.replay import make_ready

    make_ready(Collection.existing(root), store)
    with open_collection(root, store) as opened, opened.collection.locked_unless_streaming("check"):
        results = check_replay(opened, pages, program)
        patch_list = write_patch_list(opened, results)
    for line in (line for result in results for line in result.lines()):
        show(line)
    show(f"{sum(result.is_whole for result in results):,} of {len(results):,} pages replay whole.")
    if patch_list:
        show(f"To fetch what is missing: socialcrawl patch {shlex.join([str(root), str(patch_list)])}")
    return 0 if all(result.is_whole for result in results) else 3


@click.command()
@options.collection
@click.option("--accept-loss", is_flag=True, help="Go on without what is lost or damaged, and put that on record.")
@click.option("--gathered", is_flag=True, help="With --store: a WARC that is not in this folder is on no machine.")
@options.store
def rebuild(collection: Path, accept_loss: bool, gathered: bool, store: str | None) -> None:
    """Restore the store and the indexes from the WARCs and records/."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.maintenance.rebuild import rebuild

    result = rebuild(Collection.existing(collection), say, accept_loss, store, gathered)
    for line in (*result.lines(), *(f"Gap: {gap}" for gap in result.gaps)):
        show(line)
    sys.exit(3 if result.gaps else 0)


@click.command(short_help="Make one collection of the folders of several machines.")
@click.argument("collection", type=click.Path(file_okay=False, path_type=Path))
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--same-collection", is_flag=True, help="They shared a store, though no record shows it.")
@click.option("--unerased", is_flag=True, help="Also take what an erasure has not seen. Then give that erasure again.")
def gather(collection: Path, folders: tuple[Path, ...], same_collection: bool, unerased: bool) -> None:
    """Copy the FOLDERS into COLLECTION, check each file, unite the records and rebuild. Safe to repeat and to interrupt.

    COLLECTION may be new. The FOLDERS are not changed. Exit 3 if something is still lacking.
    """
    from socialcrawl.maintenance.gathering.run import gather

    sys.exit(tell(gather(collection, folders, say, same_collection, unerased)))


@click.command("run-due", short_help="Harvest and check the collections whose time has come.")
@options.collections
@click.option("-v", "--verbose", is_flag=True, help="Also print what went well.")
@options.connect_to
def run_due(root: Path, verbose: bool, connect_to: tuple[str, ...]) -> None:
    """For cron: harvest and check each collection whose schedule.every has passed. Prints only what is wrong."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.maintenance.schedule import run_due

    wrong = False
    for result in run_due(Collection.all_in(root), connect_to):
        wrong |= result.wrong
        if result.wrong or verbose:
            show(f"== {result.name}\n{result.text}")
    sys.exit(3 if wrong else 0)
