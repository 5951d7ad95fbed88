"""Takes in a segment of a stream or an import: its posts, deletions and notices of what the platform withheld."""

from msgspec.structs import replace

from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.extract import completed
from socialcrawl.catalog.posts import Catalog
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Page, Post, Ref
from socialcrawl.schema.capture import CUT_OFF, UNEDITED, Capture
from socialcrawl.schema.entry import Entry, Gap, Outcome
from socialcrawl.schema.history import DELETED, PRESENT
from socialcrawl.schema.keys import AccountKey, PostKey, call_key, lookup_key
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, NOTICES, POSTS, HeldPost, Notice
from socialcrawl.schema.tally import WITHHELD
from socialcrawl.schema.target import NO_TIME, CallTarget, Trail
from socialcrawl.store.changes import Changes

_SAID = "the stream says: "
MAX_GAPS = 1000  # of one stream in one harvest; later ones are joined


def stream_entry(frontier: Frontier, platform: str, name: str) -> Entry:
    ref = Ref(platform, "stream", name)
    entry = frontier.entry(CallTarget(ref, Trail(ref, "I")))
    if entry.harvest != frontier.changes.harvest_id:
        entry = frontier.reopened(entry)
    entry.outcome = Outcome.CAPTURED
    frontier.changes.put(ENTRIES, entry)
    return entry


def add_gap(frontier: Frontier, entry: Entry, gap: Gap) -> None:
    if len(entry.gaps) >= MAX_GAPS and entry.gaps[-1].cause == gap.cause:
        gap = replace(gap, start=entry.gaps.pop().start)
    entry.gaps = [*entry.gaps, gap]
    frontier.changes.journal("gap", target=entry.target, gap=gap)


def set_seed_gap(frontier: Frontier, ref: Ref, cause: str, detail: str) -> bool:
    """Put what a stream says of a seed in place of what it last said; no `detail` takes that back.

    Gives False if the seed's own call is waiting, which will have an outcome of its own.
    """
    changes = frontier.changes
    lookup = changes.get(ENTRIES, lookup_key(ref))
    entry = changes.get(ENTRIES, lookup.leads_to if lookup and lookup.leads_to else call_key(ref))
    entry = entry or frontier.entry(CallTarget(ref, Trail(ref, "I")))
    others = [gap for gap in entry.gaps if gap.cause != cause or not gap.detail.startswith(_SAID)]
    if entry.queue or not (detail or others != entry.gaps):
        return not entry.queue
    if entry.harvest != changes.harvest_id:
        entry = frontier.reopened(replace(entry, gaps=others), NO_TIME)
    else:
        entry.gaps = others
    entry.asked = NO_TIME  # a crawl that resumes this harvest has yet to ask for it
    if detail:
        frontier.leave(entry, Gap(cause, _SAID + detail))
    else:
        frontier.settle(entry, Outcome.CAPTURED, "")
    return True


def _take_account_state(frontier: Frontier, catalog: Catalog, key: AccountKey, state: str) -> None:
    """An empty `state` says that the account is open again."""
    changes = frontier.changes
    changes.journal("account", account=str(key), state=state or "active")
    if changes.get(ACCOUNTS, key):
        catalog.observer.account_state(key.id, state or PRESENT, state)
    if (account := changes.get(ACCOUNTS, key)) and account.seed:
        set_seed_gap(frontier, account.seed, "unavailable", state and f"the account is {state}")
    if state == DELETED:  # the one state from which its posts do not come back
        changes.flush()
        for held in list(changes.store.scan(POSTS, "author", key)):
            catalog.note_state(held.key, DELETED)


def _with_content(changes: Changes, catalog: Catalog, platform: str, post: Post) -> Post:
    """A stream may only name what is reposted. That must not wipe out what is held of it."""
    if not post.repost_of or not post.needs or post.text:
        return post
    if held := changes.get(POSTS, PostKey(platform, post.id)):
        held.post = replace(held.post, locator=post.locator or held.post.locator)
        changes.put(POSTS, held)
        catalog.note_state(held.key, PRESENT)
        if held.post.text:
            return held.post
    if original := changes.get(POSTS, PostKey(platform, post.repost_of)):
        return completed(Page([replace(post, needs=[])], [original.post])).posts[0]
    return post


def _delete_with_their_originals(changes: Changes, catalog: Catalog, fresh: list[HeldPost]) -> None:
    """A repost carries the text of a post that may have been found deleted since the file was made."""
    originals = {held.key: PostKey(held.platform, held.post.repost_of) for held in fresh if held.post.repost_of}
    changes.fetch(POSTS, originals.values())
    for key, name in originals.items():
        if (original := changes.get(POSTS, name)) and original.deleted:
            catalog.note_state(key, DELETED)


def take_segment(frontier: Frontier, discovery: Discovery, catalog: Catalog, capture: Capture) -> None:
    changes, job, exchange = frontier.changes, capture.job, capture.exchange
    platform, notice = job.target.platform, 0
    if capture.refusal:
        gap = Gap("refused", str(capture.refusal), exchange.started, exchange.ended, final=True)
        add_gap(frontier, stream_entry(frontier, platform, job.stream), gap)
        return
    for target, page in zip(job.calls, capture.pages, strict=True):
        catalog.add_accounts(platform, page.accounts, imported=bool(job.importer))
        if not job.importer:
            page = replace(page, posts=[_with_content(changes, catalog, platform, post) for post in page.posts])
        fresh = catalog.add_posts([target], page, capture)
        if job.importer:
            _delete_with_their_originals(changes, catalog, fresh)
        changes.edit_harvest().posts += len(fresh)
        for held in fresh:
            catalog.consider(held)
        discovery.listed_by(target, page, exchange.url)
        for name in page.deleted:
            held_post = changes.get(POSTS, PostKey(platform, name)) if job.importer else None
            if not job.importer or (held_post and held_post.is_from_file):  # anyone can edit a file
                catalog.note_state(PostKey(platform, name), DELETED)
        notice = max(notice, page.withheld)
    for page in capture.pages:  # after all posts, whichever seed they came for
        for id, state in page.missing.items():
            _take_account_state(frontier, catalog, AccountKey(platform, id), state)
    if unseen := [*(capture.edits or UNEDITED).dropped_posts.values()].count(CUT_OFF):
        detail = f"{unseen:,} posts are archived, but not shown: {CUT_OFF.evidence}"
        add_gap(
            frontier,
            stream_entry(frontier, platform, job.stream),
            Gap("stopped", detail, exchange.started, exchange.ended, final=True),
        )
    problems = [problem for page in capture.pages for problem in page.problems]
    if job.importer or not (notice or problems):  # an import reports its problems by file and line
        return
    entry = stream_entry(frontier, platform, job.stream)
    if problems and len(entry.gaps) < MAX_GAPS:
        entry.gaps = [
            *entry.gaps,
            Gap(
                "unreadable",
                f"{len(problems)} messages, such as: {problems[0]}",
                exchange.started,
                exchange.ended,
                final=True,
            ),
        ]
    # Notices count from the start of their connection, and can arrive out of order.
    known = changes.get(NOTICES, job.connection) or Notice(
        job.connection, platform, entry.target.key, changes.harvest_id, 0
    )
    if notice > known.withheld:
        changes.tally[WITHHELD.name(platform)] += notice - known.withheld
        known.withheld = notice
        changes.put(NOTICES, known)
        notices = changes.current(NOTICES, changes.store.scan(NOTICES, "harvest", changes.harvest_id))
        total = sum(
            each.withheld
            for each in {n.connection: n for n in (*notices, known)}.values()
            if each.stream == known.stream
        )
        entry.gaps = [
            *(gap for gap in entry.gaps if gap.cause != "withheld" or gap.since),
            Gap("withheld", f"{total:,} posts, by its limit notices", final=True),
        ]
