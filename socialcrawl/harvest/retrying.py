"""Queues again what an earlier attempt left missing."""

from msgspec.structs import replace

from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.signed import AWAITED
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.frontier.ways import wishes
from socialcrawl.schema.entry import Entry, Outcome, gaps_of
from socialcrawl.schema.keys import call_key
from socialcrawl.schema.tables import ENTRIES, POSTS, SEEDS
from socialcrawl.schema.target import NO_TIME, ApiTarget, LookupTarget, PageTarget, Trail
from socialcrawl.util import times, urls


def try_again(opened: OpenCollection, entry: Entry, intake: Intake) -> None:
    plugins, target = intake.frontier.plugins, replace(entry.target, tries=0)
    if isinstance(target, PageTarget):
        _page_again(opened, entry, intake)
        return
    assert isinstance(target, ApiTarget)  # robots.txt is asked for when a page needs it
    # Since the caller read it, it may have been queued for the sake of a medium.
    if intake.frontier.entry(target).queue or not opened.still_wants_call(entry):
        return
    if entry.is_live or not plugins.can_ask(target.ref):
        return
    if target.window == NO_TIME and not intake.changes.harvest.streaming:
        target.window = None
    target.waits = 0
    endpoint = plugins.endpoint(target.ref)
    if endpoint.clock or endpoint.by_offset or entry.outcome is Outcome.CAPTURED:
        target.paging = None  # the marks say where to go on, after the new posts
    fresh = intake.frontier.reopened(entry, target.window)
    fresh.votes = entry.votes
    intake.frontier.queue(intake.frontier.queue_name(target), target.platform).halted = ""
    intake.frontier.enqueue(fresh, target)


def _page_again(opened: OpenCollection, entry: Entry, intake: Intake) -> None:
    """From the URL that was asked for, since a redirect may lead elsewhere by now."""
    changes = intake.changes
    known = intake.frontier.reopened(entry).known
    found = wishes(changes.store, entry, opened.still_wants_page)
    if isinstance(entry.target, PageTarget) and entry.target.unsigned and gaps_of(entry):
        # Its signature may have expired. It stays missing until a reply brings a new one.
        for wish in found:
            _post_again(opened, wish.start.target.key, wish.trail, intake)
        entry.failures, entry.known = entry.failures + 1, known
        intake.frontier.finish(entry, entry.status, AWAITED)
        return
    for start, trail, _ in {wish.start.target.key: wish for wish in found}.values():
        assert isinstance(start.target, PageTarget)
        earlier = start.known
        target = replace(start.target, trail=trail, tries=0, once=False, redirected=False)
        if not intake.frontier.entry(target).queue:
            intake.discovery.page_again(replace(target, spare=target.spare and trail == start.target.trail))
        if start.target.key != entry.target.key:
            intake.frontier.admit()
            intake.frontier.entry(target).known = known | earlier


def _post_again(opened: OpenCollection, url: str, trail: Trail, intake: Intake) -> None:
    """Repeat the call that gave a medium's post. A list is read again down to it."""
    changes, plugins = intake.changes, intake.frontier.plugins
    held = changes.get(POSTS, trail.post) if trail.post else None
    if not (held and url in (urls.clean(media.url) for media in held.media) and plugins.can_ask(held.source)):
        seed = changes.get(SEEDS, trail.seed)  # an avatar comes with the profile, which a crawl reads anyway
        if changes.harvest.kind == "patch" and seed and seed.is_wanted and plugins.can_ask(seed.ref):
            intake.discovery.seed(seed)
        return
    if source := changes.get(ENTRIES, call_key(held.source)):
        clock = plugins.endpoint(held.source).clock
        if clock and source.marks:
            source.marks.forget_from(clock.position(times.seconds(held.post.created_at)) if held.post.created_at else 0)
            changes.put(ENTRIES, source)
        if not source.queue:
            try_again(opened, source, intake)
        elif clock:  # it may have passed the post already
            intake.frontier.enqueue(source, replace(source.call, paging=None))


def can_be_mended(entry: Entry) -> bool:
    return any(not gap.final for gap in gaps_of(entry))


def comes_with_its_seed(entry: Entry, intake: Intake) -> bool:
    """A crawl asks for every seed anew, with the settings of today. A stream leaves that to the next crawl."""
    target = entry.target
    if isinstance(target, ApiTarget):
        seed = target.trail.seed
        kind = target.wanted.kind if isinstance(target, LookupTarget) else target.ref.kind
        goes_on = entry.marks and not entry.marks.ranges and target.paging and target.paging.cursor
        if not target.is_seed or kind != seed.kind or goes_on or target.window not in (None, NO_TIME):
            return False
    elif target.trail.hops:
        return False
    listed = intake.changes.get(SEEDS, target.trail.seed)
    return listed is not None and listed.active
