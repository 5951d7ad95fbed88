"""Takes in an audit's replies. They are archived, but add no posts and lead nowhere."""

from socialcrawl.catalog.posts import Catalog
from socialcrawl.plugin.model import Page
from socialcrawl.plugin.platform import Unavailable
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.tables import AUDITED, POSTS, Audited
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import times

DELETED = "not found"


def take_audit(changes: Changes, catalog: Catalog, capture: Capture) -> None:
    platform, page = capture.job.target.platform, capture.page or Page()

    def record(key: str) -> Audited:
        audited = changes.get(AUDITED, f"{changes.harvest_id} {key}") or Audited(changes.harvest_id, key)
        changes.put(AUDITED, audited)
        return audited

    if capture.job.target.kind != "post":
        keys = [f"{platform} {post.id}" for post in page.posts if post.public]
        changes.fetch(AUDITED, [f"{changes.harvest_id} {key}" for key in keys])
        window = capture.job.target.window or (0, float("inf"))
        for key, post in zip(keys, (post for post in page.posts if post.public), strict=True):
            if times.iso(window[0]) <= post.created_at <= times.iso(window[1]):
                record(key).found = True
        return
    changes.fetch(POSTS, [f"{platform} {target.value}" for target in capture.job.targets])
    for target in capture.job.targets:
        held = post_by_name(changes, f"{platform} {target.value}")
        refusal = str(capture.failure) if isinstance(capture.failure, Unavailable) else page.missing.get(target.value)
        if held and (refusal or capture.page):
            record(held.key).state = "deleted" if refusal == DELETED else "closed" if refusal else "available"
            if refusal in (DELETED, None):
                catalog.mark_deleted(held.key, times.iso(capture.exchange.started) if refusal else "")
