"""The quality table: how each seed is doing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any

from socialcrawl.export.rows import write_csv_rows
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.gaps import Missing, NamedGap
from socialcrawl.reports.seeds import SeedOutcome, guess_note, seed_outcomes
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times

COLUMNS = (
    "seed", "platform", "name", "state", "posts", "posts_on_platform", "newest_post", "last_success",
    "missing_media", "missing_links", "detail",
)  # fmt: skip


def seed_rows(selector: Selector, gaps: Iterable[NamedGap] | None = None) -> Iterator[list[Any]]:
    """The header first. `gaps` saves working them out again."""
    opened = selector.opened
    posts: Counter[object] = Counter()  # by account, and by list
    newest: dict[object, str] = defaultdict(str)
    for held in selector.posts():
        by_members = held.source.kind == "timeline" and not held.depth  # a seed that lists accounts
        for owner in {held.author_key, *held.lists, *([held.seed] if by_members else ())}:
            posts[owner] += 1
            newest[owner] = max(newest[owner], held.post.created_at)
    del selector.counts["posts"]
    missing: Counter[tuple[str, str]] = Counter()
    details: dict[str, list[str]] = defaultdict(list)
    latest = latest_harvest(opened.store)
    for gap in (Missing(opened, latest) if gaps is None else gaps) if latest else ():
        missing[gap.seed, gap.kind] += not gap.minor
        if gap.kind == "seed" and not gap.minor and gap.detail not in details[gap.seed]:
            details[gap.seed].append(gap.detail)
    started = {harvest.id: times.iso(harvest.started) for harvest in opened.store.scan(HARVESTS)}
    yield [*COLUMNS, *(f"seed_{name}" if name.lower() in COLUMNS else name for name in selector.columns)]
    for outcome in seed_outcomes(opened.store):
        ref, account = outcome.seed.ref, outcome.account if outcome.seed.ref.kind == "timeline" else None
        owner, seed, metadata = account.key if account else ref, str(ref), selector.metadata(ref)
        if not _is_selected(selector, ref, outcome, has_posts=bool(posts[owner])):
            continue
        selector.counts["seeds"] += 1
        if guess := guess_note(opened.plugins, ref, outcome.account):
            details[seed].append(guess)
        yield [
            seed, ref.platform, outcome.name, outcome.state, posts[owner], account and account.account.post_count,
            newest.get(owner, ""), started.get(outcome.last_success, ""),
            missing[seed, "medium"], missing[seed, "link"], "; ".join(details.get(seed, ())),
            *(metadata.get(name.lower(), "") for name in selector.columns),
        ]  # fmt: skip


def _is_selected(selector: Selector, ref: Ref, outcome: SeedOutcome, has_posts: bool) -> bool:
    withdrawn = outcome.account and outcome.account.key in selector.opened.withdrawals
    if withdrawn or selector.opened.withdrawals.hides_url(ref.value):
        return False
    if selector.selection.chooses_by_posts:  # they have the metadata of their own time
        return has_posts and ref in (selector.seeds or [ref])
    return selector.takes_seed(ref)


def write_seed_table(selector: Selector, out: IO[bytes]) -> None:
    write_csv_rows(seed_rows(selector), out)


class SeedTable(CatalogExporter):
    name = "seeds"
    ending = "csv"
    writer = write_seed_table
