"""The trail from a seed to a URL, a post or an account, or the rule that refused it."""

import re
from collections.abc import Iterator

from socialcrawl.catalog.addresses import read_viewed
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.seeds import guess_note, seed_entry
from socialcrawl.schema.entry import Entry, Location
from socialcrawl.schema.keys import PostKey, call_key
from socialcrawl.schema.rendering import WORDING
from socialcrawl.schema.tables import ENTRIES, POSTS, SEEDS, HeldAccount, HeldPost
from socialcrawl.schema.target import WEB, Trail
from socialcrawl.store import Store
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import authors_called, find_account, find_post, held_at
from socialcrawl.util import urls
from socialcrawl.util.errors import InputError

_MAX_STEPS = 200


def _step(name: str, text: object) -> str:
    return f"{name:<9} {text}"


def _brief(url: str) -> str:
    """An API URL without its long lists of fields."""
    return re.sub(r"(&[\w.]+=[\w.]+(,[\w.]+){2,})+$", "&…", url)


def _stored(record: Location | None) -> list[str]:
    return [_step("", f"in {record.file} at offset {record.offset}")] if record else []


class Why:
    def __init__(self, store: Store, plugins: Plugins) -> None:
        self._store = store
        self._reader = Changes(store, "")
        self._plugins = plugins
        self._visited: set[str | PostKey] = set()

    def explain(self, text: str) -> tuple[bool, list[str]]:
        """Whether the collection knows of it, and the lines to print."""
        try:
            ref, link = read_viewed(self._plugins, text)
        except ValueError as error:
            ref, link = Ref(WEB, "page", urls.clean(text) or ""), ""
            if not ref.value:
                raise InputError(f"{text!r}: {error}") from None
        lines = list(self._about(ref)) or (list(self._about(Ref(WEB, "page", link))) if link else [])
        lines = lines or list(self._searched(ref, ref.value if ref.platform == WEB else link))
        if lines:
            return True, lines
        verdict = self._plugins.rules.url(link or ref.value, "L") if link or ref.platform == WEB else None
        if verdict and not verdict.accepted:
            return False, [f"{text} was never queued, and would be {verdict}"]
        return False, [f"{text} was never queued: no seed, post or page led to it within web.hops and discover.hops"]

    def _about(self, ref: Ref) -> Iterator[str]:
        if ref.kind in ("post", "thread") and (post := find_post(self._store, ref)):
            yield from self._post(post)
            yield from _stored(post.record)
        elif ref.kind == "timeline" and (account := find_account(self._store, ref)):
            yield from self._account(account)
        elif entry := seed_entry(self._reader, ref):
            yield from self._entry(entry)
            while (onward := self._reader.get(ENTRIES, entry.leads_to)) and self._first_visit(entry.leads_to):
                entry = onward
                yield from self._own_step(entry)
            yield from _stored(entry.record)

    def _searched(self, ref: Ref, url: str) -> Iterator[str]:
        held = held_at(self._store, url) if url else None
        if isinstance(held, HeldPost):
            yield from (*self._post(held), *_stored(held.record))
        elif held:
            yield from self._account(held)
        elif ref.kind == "timeline":
            for post in authors_called(self._store, ref).values():
                yield from self._post(post)

    def _first_visit(self, key: str | PostKey) -> bool:
        first = key not in self._visited and len(self._visited) < _MAX_STEPS
        self._visited.add(key)
        return first

    def _seed(self, ref: Ref) -> Iterator[str]:
        seed = self._reader.get(SEEDS, ref)
        yield _step("seed", f"{ref} ({seed.file}:{seed.line}{'' if seed.active else ', inactive'})" if seed else ref)

    def _way_to(self, trail: Trail) -> Iterator[str]:
        via = self._reader.get(ENTRIES, trail.via) if trail.hops != "I" else None
        post = self._reader.get(POSTS, trail.post) if trail.post else None
        if via and self._first_visit(trail.via):
            yield from self._entry(via)
        elif post and self._first_visit(post.key):
            yield from self._post(post)
        else:
            yield from self._seed(trail.seed)

    def _entry(self, entry: Entry) -> Iterator[str]:
        self._visited.add(entry.target.key)
        yield from self._way_to(entry.target.trail)
        yield from self._own_step(entry)

    def _own_step(self, entry: Entry) -> Iterator[str]:
        target = entry.target
        names = {"E": "embed", "R": "redirect", "M": "listed", "L": "link"}
        name = names.get(target.trail.hops[-1:], "page") if target.platform == WEB else "API"
        outcome = "waiting" if entry.queue else " ".join(filter(None, (str(entry.status or ""), entry.note)))
        yield _step(name, f"{target.ref} [{entry.status if entry.refused else outcome}]")
        if entry.way:
            yield _step("", WORDING[entry.way])
        if entry.verdict and entry.verdict.rule != "default":
            yield _step("", entry.verdict)

    def _post(self, held: HeldPost) -> Iterator[str]:
        self._visited.add(held.key)
        source = self._reader.get(ENTRIES, call_key(held.source))
        if held.imported:
            collected = f", collected {held.post.collected_at}" if held.post.collected_at else ""
            yield _step("imported", f"from {held.source.value}{collected}")
        else:
            yield from self._way_to(source.target.trail) if source and held.hops != "I" else self._seed(held.seed)
            yield _step("API page", _brief(held.via))
        yield _step("post", held.post.url + (" (came along with another post)" if held.context else ""))
        if held.verdict and held.verdict.rule != "default":
            yield _step("", held.verdict)
        if held.deleted:
            yield _step("", f"found deleted {held.deleted}")

    def _account(self, held: HeldAccount) -> Iterator[str]:
        account = held.account
        entry = self._reader.get(ENTRIES, call_key(Ref(held.platform, "timeline", account.locator or account.id)))
        posts = self._store.first(POSTS, "author", held.key, 1)
        entry = entry or (seed_entry(self._reader, held.seed) if held.seed else None)
        if entry:
            yield from self._entry(entry)
        elif posts:
            yield from self._post(posts[0])
        yield _step(
            "account",
            (account.url or f"@{account.handle}") + "".join(f", formerly @{handle}" for handle in held.former),
        )
        if held.seed:
            yield _step("", "an account seed")
            if guess := guess_note(self._plugins, held.seed, held):
                yield _step("", guess)
        elif held.verdict and not (entry and entry.verdict):
            yield _step("", held.verdict)
        elif not entry:
            yield _step("", "not harvested: no in-scope post led to it within discover.hops")
