"""Files whose URLs are signed anew in each reply, and expire. Each is held under one of its URLs."""

from msgspec.structs import replace

from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Account, Page, Post
from socialcrawl.schema.entry import Entry, Outcome, gaps_of
from socialcrawl.schema.history import PROFILES
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS
from socialcrawl.schema.target import PageTarget
from socialcrawl.util import urls

AWAITED = "it waits for a reply with a fresh signature"
_RENEWED = "its signature expires, and it is asked for under a newer one"


def keep_known_urls(frontier: Frontier, platform: str, page: Page) -> None:
    """Make the page and what is held agree, so that a new signature is neither an edit nor a second file."""
    if frontier.plugins.platforms[platform].signs:
        frontier.admit()  # what an earlier reply of this commit has offered
        signed = _Signed(frontier, platform)
        for post in (*page.posts, *page.context):
            signed.post(post)
        for account in page.accounts:
            signed.account(account)


class _Signed:
    def __init__(self, frontier: Frontier, platform: str) -> None:
        self._frontier = frontier
        self._changes = frontier.changes
        self._platform = platform
        self._unsigned = frontier.plugins.platforms[platform].unsigned

    def post(self, post: Post) -> None:
        held = self._changes.get(POSTS, PostKey(self._platform, post.id)) if post.media else None
        if held is None:
            return
        is_shown = not self._frontier.withdrawals.hides(held)
        fresh = {name: media.url for media in post.media if (name := self._unsigned(media.url))}
        known = {name: media.url for media in held.post.media if (name := self._unsigned(media.url)) in fresh}
        chosen = {name: self._choose(old, fresh[name]) if is_shown else old for name, old in known.items()}
        for each in (post, held.post):
            each.media = [replace(media, url=chosen.get(self._unsigned(media.url), media.url)) for media in each.media]
        if chosen != known:
            held.changed = self._changes.harvest_id
            self._changes.put(POSTS, held)

    def account(self, account: Account) -> None:
        held = self._changes.get(ACCOUNTS, AccountKey(self._platform, account.id))
        name = self._unsigned(account.avatar)
        if not (held and name and name == self._unsigned(old := held.account.avatar)):
            return
        is_shown = not self._frontier.withdrawals.hides_account(self._platform, held.account)
        account.avatar = self._choose(old, account.avatar) if is_shown else old
        if account.avatar != old:
            held.account = replace(held.account, avatar=account.avatar)
            self._changes.put(ACCOUNTS, held)
            if profile := self._changes.get(PROFILES, held.key):
                self._changes.put(PROFILES, replace(profile, account=replace(profile.account, avatar=account.avatar)))

    def _choose(self, old: str, new: str) -> str:
        """The old URL if it has given the file, or is about to be tried. Otherwise the new one takes its place."""
        start, url = self._changes.get(ENTRIES, urls.clean(old) or ""), urls.clean(new)
        if start is None:  # it has not been wanted so far
            return new
        end = self._end_of(start)
        if end.queue or not url or not isinstance(start.target, PageTarget):
            return old
        # Not on a failure of just now: a rebuild may meet that and this reply in the other order.
        is_due = end.harvest != self._changes.harvest_id or end.note == AWAITED
        if not ((is_due and gaps_of(end)) or end.note == _RENEWED):
            return old
        target = replace(start.target, url=url, tries=0)
        fresh = self._frontier.reopened(end)
        entry = self._frontier.entry(target)
        entry.failures, entry.known, entry.claim, entry.gaps = fresh.failures, fresh.known, fresh.claim, []
        if url != start.target.url:
            entry.replaces = [*start.replaces, start.target.url]
            start.outcome, start.verdict, start.gaps, start.leads_to = Outcome.REFUSED, None, [], ""
            self._frontier.finish(start, start.status, _RENEWED)
        self._frontier.enqueue(entry, target)
        return new

    def _end_of(self, entry: Entry) -> Entry:
        seen = {entry.target.key}
        while entry.leads_to and entry.leads_to not in seen and (onward := self._changes.get(ENTRIES, entry.leads_to)):
            seen.add(entry.leads_to)
            entry = onward
        return entry
