"""Looks at posts again, to see whether they have been edited, deleted or answered."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from socialcrawl.catalog.database import MIGRATIONS, Database
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.frontier.quotas import Quotas
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.schema.target import AuditTarget, Trail
from socialcrawl.util import times

_BATCH = 500


def _is_asked(plugins: Plugins, platform: str) -> bool:
    ref = Ref(platform, "post", "")
    return plugins.can_ask(ref) and (plugins.settings.history.paid or not plugins.endpoint(ref).price)


def price_lines(plugins: Plugins) -> Iterator[str]:
    history = plugins.settings.history
    for name, platform in plugins.platforms.items() if history.days and history.posts else ():
        if _is_asked(plugins, name) and (price := platform.endpoints["post"].price):
            most = money.dollars(history.posts * money.micro(price))
            yield f"history.paid: looking again at up to {history.posts:,} posts on {name} costs at most {most} a harvest"


def _target(plugins: Plugins, held: HeldPost) -> AuditTarget | None:
    platform, value = plugins.platforms[held.platform], held.post.locator or held.post.id
    if not platform.can_look_up(held.post) or platform.missing_credentials("post", value):
        return None
    # At depth 1 it comes after all that the seeds need, when money is short.
    return AuditTarget(Ref(held.platform, "post", value), Trail(held.seed, "II", depth=1), recheck=True)


def queue_rechecks(frontier: Frontier, state: Path) -> None:
    """Once a harvest, when the lists have been read: the newest of the seeds' posts that those did not hold."""
    changes, plugins = frontier.changes, frontier.plugins
    harvest, history = changes.edit_harvest(), plugins.settings.history
    harvest.rechecked = True
    with closing(Database(state)) as database:
        if not (history.days and database.folder.exists() and database.format == len(MIGRATIONS)):
            return
        for name in (name for name in plugins.platforms if _is_asked(plugins, name)):
            recent = _recent(frontier, database, name, times.iso(max(0, harvest.started - history.days * 24 * 3600)))
            unseen = (held for held in recent if held.last_seen < (harvest.opened or harvest.started))
            targets = filter(None, (_target(plugins, held) for held in unseen))
            spare = Quotas(changes, plugins.platforms[name], "post", name).spare_calls()
            for target in islice(targets, min(history.posts, spare)):
                frontier.offer(target)


def _recent(frontier: Frontier, database: Database, platform: str, since: str) -> Iterator[HeldPost]:
    """The catalog may have this harvest's posts already. Those that it has seen first-hand need not be read."""
    query = (
        "SELECT created, id, key FROM posts WHERE recheck = ? AND created >= ? AND (created, id) < (?, ?) AND NOT EXISTS"
        " (SELECT 1 FROM observations JOIN records ON records.id = record"
        " WHERE subject = 'post ' || key AND version >= 0 AND harvest = ?) ORDER BY created DESC, id DESC LIMIT ?"
    )
    before = "~", 0  # after every date
    while rows := database.rows(query, platform, since, *before, frontier.changes.harvest_id, _BATCH):
        before, keys = rows[-1][:2], [PostKey.read(key) for _, _, key in rows]
        frontier.changes.fetch(POSTS, keys)
        yield from filter(None, (frontier.changes.get(POSTS, key) for key in keys))


def recheck_deleted(frontier: Frontier, author: AccountKey) -> None:
    """One of its posts is back. If the whole account was away, so are the others."""
    changes = frontier.changes
    if _is_asked(frontier.plugins, author.platform):
        for held in changes.current(POSTS, changes.store.scan(POSTS, "author", author)):
            if held.deleted and (target := _target(frontier.plugins, held)):
                frontier.offer(target)
