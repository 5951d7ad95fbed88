"""The names by which a curator can ask for gaps."""

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.gaps import NamedGap
from socialcrawl.reports.seeds import seed_outcomes
from socialcrawl.schema.keys import call_key, lookup_key
from socialcrawl.schema.tables import ENTRIES, POSTS, SEEDS
from socialcrawl.schema.target import WEB
from socialcrawl.seeds.line import SeedReader
from socialcrawl.store.lookup import find_account, find_post, redirect_chain


class GapName:
    """An id, a URL, a post, an account or a seed, in any spelling that a seed file takes."""

    def __init__(self, opened: OpenCollection, text: str) -> None:
        self.text = text
        self._store = opened.store
        self._forms = {text} - {""}
        self._onward: set[str] = set()  # where it redirects
        self._is_held = False
        try:
            ref, link = SeedReader(opened.plugins).read(text)
        except ValueError:
            return
        self._forms |= {str(ref), link} - {""}
        self._is_held = bool(self._store.get(SEEDS, ref) or self._store.get(ENTRIES, ref.value))
        if ref.platform == WEB:
            self._onward = {entry.target.key for entry in redirect_chain(self._store, ref.value)}
        elif ref.kind == "post":
            self._add_post(ref)
        else:
            self._add_account(ref)

    def _add_post(self, ref: Ref) -> None:
        self._is_held |= bool(self._store.get(ENTRIES, call_key(ref)))
        if held := find_post(self._store, ref):
            self._is_held = True
            self._forms |= {held.post.url, call_key(Ref(ref.platform, "thread", held.post.thread))} - {""}

    def _add_account(self, ref: Ref) -> None:
        held = find_account(self._store, ref) if ref.kind == "timeline" else None
        self._forms.add(lookup_key(ref))
        if held:
            self._is_held, account = True, held.account
            self._forms.add(call_key(Ref(ref.platform, "timeline", account.locator or account.id)))
            if held.seed and held.seed.kind == "timeline":
                self._forms.add(str(held.seed))
            else:
                self._forms |= {each.post.url for each in self._store.scan(POSTS, "author", held.key)} - {""}

    def is_the_name_of(self, gap: NamedGap) -> bool:
        return gap.subject in self._onward or not self._forms.isdisjoint((gap.id, gap.subject, gap.target))

    def matches(self, gap: NamedGap) -> bool:
        return self.is_the_name_of(gap) or not self._forms.isdisjoint((gap.seed, gap.name, gap.post, gap.via))

    @property
    def is_held(self) -> bool:
        """A mistyped name must not pass for one that has no gaps."""
        return self._is_held or any(outcome.name == self.text for outcome in seed_outcomes(self._store))
