"""What became of the media and links of a post."""

from functools import lru_cache

from msgspec import Struct

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import subject_name
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.causes import NO_MEDIUM
from socialcrawl.schema.entry import ROBOTS_RULE, Entry, Location
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ENTRIES, SEEDS, URL_ALIASES
from socialcrawl.schema.target import PageTarget
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import find_account, post_by_name
from socialcrawl.util import urls

ABSENT = "it is not held"
HIDDEN = "it is outside the collection's scope, or has been withdrawn"
DELETED = "it was found deleted"


class Fate(Struct, omit_defaults=True, gc=False):
    missing: str = ""  # why it cannot be shown
    url: str = ""  # where its redirects end, if it has any
    record: Location | None = None
    # What it stands for, if it was asked of an API:
    post: PostKey | None = None
    account: AccountKey | None = None
    listing: Ref | None = None


class Fates:
    """For one batch of posts. Each method adds to `needs` the names of all that its answer depends on."""

    def __init__(self, opened: OpenCollection, reader: Changes) -> None:
        self._opened = opened
        self._reader = reader
        self._account = lru_cache(None)(lambda ref: find_account(opened.store, ref))

    def expect(self, found: set[str]) -> None:
        self._reader.fetch(ENTRIES, found)
        entries = [(url, self._reader.get(ENTRIES, url)) for url in found]
        self._reader.fetch(ENTRIES, [entry.leads_to for _, entry in entries if entry and entry.leads_to])
        self._reader.fetch(URL_ALIASES, [url for url, entry in entries if not (entry and entry.record)])

    def of(self, url: str, needs: set[str], is_medium: bool) -> Fate:
        start, seen = url, set()
        if urls.has_route(url):
            url = urls.escaped_fragment(url)
        while (url := url.partition("#")[0]) not in seen:
            seen.add(url)
            needs.add(url)
            if self._opened.withdrawals.hides_url(url):
                return Fate(HIDDEN)
            entry = self._reader.get(ENTRIES, url)
            if not (entry and entry.record) and not is_medium and (alias := self._reader.get(URL_ALIASES, url)):
                needs.add(entry.leads_to if entry else "")
                fate, platform = (
                    self._on_platform(alias.ref, needs),
                    self._opened.plugins.platforms.get(alias.ref.platform),
                )
                if not (fate.missing == ABSENT and platform and platform.links_are_pages):
                    return fate
            if entry is None or not isinstance(entry.target, PageTarget):
                return Fate("it was not asked for")
            if not (entry.captured and entry.record) or entry.refused or (is_medium and entry.instead):
                return Fate(_reason(entry, is_medium))
            if not entry.leads_to:
                return Fate("", "" if url == start else url, entry.whole or entry.record)
            url = entry.leads_to
        return Fate("it redirects in a loop")

    def _on_platform(self, ref: Ref, needs: set[str]) -> Fate:
        if ref.kind == "post":
            needs.add(subject_name(name := PostKey(ref.platform, ref.value)))
            if held := post_by_name(self._reader, name):
                why = "" if self._opened.views(held) else DELETED if self._opened.shows(held) else HIDDEN
                return Fate(why) if why else Fate(post=held.key)
        elif ref.kind == "timeline":
            if account := self._account(ref):
                needs.add(subject_name(account.key))
                is_hidden = self._opened.withdrawals.hides_account(account.platform, account.account)
                return Fate(HIDDEN) if is_hidden else Fate(account=account.key)
        elif self._reader.get(SEEDS, ref):
            return Fate(listing=ref)
        return Fate(ABSENT)


def _reason(entry: Entry, is_medium: bool) -> str:
    if entry.verdict and entry.refused:
        return "the site's robots.txt forbids it" if entry.verdict.rule == ROBOTS_RULE else HIDDEN
    if is_medium and entry.instead:
        return entry.no_medium.detail
    gaps = (gap.detail for gap in entry.gaps if gap.cause != NO_MEDIUM)
    return next(gaps, "it has not been fetched yet")
