"""Takes in the replies of an audit, or of a second look at recent posts. They add no posts."""

from socialcrawl.catalog.counts import with_new_replies
from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.posts import Catalog
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Page
from socialcrawl.plugin.platform import NotFound, Refused, Unavailable
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.history import CLOSED, DELETED, NOT_PERMITTED, PRESENT, PROFILES, SUSPENDED
from socialcrawl.schema.keys import AuditKey, PostKey
from socialcrawl.schema.tables import AUDITED, POSTS, Audited
from socialcrawl.schema.target import AuditTarget
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import times


def state_in(capture: Capture, name: str) -> str:
    """What the reply says of a post that was asked for. Empty if nothing."""
    page = capture.page or Page()
    if isinstance(capture.failure, NotFound) or name in page.deleted:
        return DELETED
    if isinstance(capture.failure, Refused) or page.missing.get(name) == "":
        return ""
    if isinstance(capture.failure, Unavailable) or name in page.missing:
        return CLOSED
    return PRESENT if capture.page and (page.posts or not page.cursor) else ""  # a further call may tell


def is_whole(capture: Capture, is_paid: bool) -> bool:
    """A paid audit asks only for ids and times."""
    return not (is_paid and capture.job.query.bare)


def _record(changes: Changes, key: PostKey) -> Audited:
    audited = changes.get(AUDITED, AuditKey(changes.harvest_id, key)) or Audited(changes.harvest_id, key)
    changes.put(AUDITED, audited)
    return audited


def take_audit(frontier: Frontier, discovery: Discovery, catalog: Catalog, capture: Capture) -> None:
    changes, first, page = frontier.changes, capture.job.calls[0], capture.page or Page()
    assert isinstance(first, AuditTarget)
    if first.window:  # a search that is repeated
        since, until = map(times.iso, first.window)
        found = [PostKey(first.platform, p.id) for p in page.posts if p.public and since <= p.created_at <= until]
        changes.fetch(AUDITED, [AuditKey(changes.harvest_id, key) for key in found])
        for key in found:
            _record(changes, key).found = True
        return
    names = [PostKey(first.platform, target.ref.value) for target in capture.job.calls]
    changes.fetch(POSTS, names)
    whole = is_whole(capture, bool(frontier.plugins.endpoint(first.ref).price))
    shown = {post.id: post for post in page.posts if post.public and whole}
    for answered in with_new_replies(changes, first, page) if first.recheck else ():
        discovery.thread(answered)
    for name in names:
        held, state = post_by_name(changes, name), state_in(capture, name.id)
        if held is None or not state or capture.record is None:
            continue
        author = changes.get(PROFILES, held.author_key) if state == DELETED else None
        if author and author.closed in (SUSPENDED, NOT_PERMITTED):
            state = CLOSED  # some platforms answer for its posts as for deleted ones
        if not first.recheck:
            _record(changes, held.key).state = "available" if state == PRESENT else state
        if state == PRESENT and (post := shown.get(held.post.id)):
            catalog.see_again(held, post)
        else:
            catalog.note_state(held.key, state)
