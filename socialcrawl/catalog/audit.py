"""Takes in an audit's replies. They are archived, but add no posts and lead nowhere."""

from socialcrawl.catalog.posts import Catalog
from socialcrawl.plugin.model import Page
from socialcrawl.plugin.platform import NotFound, Refused, Unavailable
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.keys import AuditKey, PostKey
from socialcrawl.schema.tables import AUDITED, POSTS, Audited
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import times


def take_audit(changes: Changes, catalog: Catalog, capture: Capture) -> None:
    first, page = capture.job.calls[0], capture.page or Page()

    def record(key: PostKey) -> Audited:
        audited = changes.get(AUDITED, AuditKey(changes.harvest_id, key)) or Audited(changes.harvest_id, key)
        changes.put(AUDITED, audited)
        return audited

    if first.window:  # a search that is repeated
        since, until = map(times.iso, first.window)
        found = [PostKey(first.platform, p.id) for p in page.posts if p.public and since <= p.created_at <= until]
        changes.fetch(AUDITED, [AuditKey(changes.harvest_id, key) for key in found])
        for key in found:
            record(key).found = True
        return
    names = [PostKey(first.platform, target.ref.value) for target in capture.job.calls]
    changes.fetch(POSTS, names)
    for name in names:
        held = post_by_name(changes, name)
        if held is None:
            continue
        if isinstance(capture.failure, NotFound) or name.id in page.deleted:
            record(held.key).state = "deleted"
            catalog.mark_deleted(held.key, times.iso(capture.exchange.started))
        elif isinstance(capture.failure, Refused) or page.missing.get(name.id) == "":
            continue
        elif isinstance(capture.failure, Unavailable) or name.id in page.missing:
            record(held.key).state = "closed"
        elif capture.page:
            record(held.key).state = "available"
            catalog.mark_deleted(held.key, "")
