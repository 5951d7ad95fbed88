"""Keeps posts and accounts, with the rules' verdict on each."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.sightings import Observer, edition, merged_profile
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Account, Page, Post
from socialcrawl.plugin.rule import Author, Verdict
from socialcrawl.schema.capture import UNEDITED, Capture
from socialcrawl.schema.history import post_counts
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POST_ALIASES, POSTS, HeldAccount, HeldPost, PostAlias
from socialcrawl.schema.tally import RENAMED, decision
from socialcrawl.schema.target import ApiTarget, CallTarget
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import times

_SAMPLE_TEXTS = 12
_OWN_LISTS = ("timeline", "post", "thread")  # kinds whose posts are found again without a list
ASKED_FOR = Verdict(True, "the post is a seed", "seeds")
_AROUND_A_CUT = re.compile(r"^(?:@\S+\s+)+|…|https?://\S+")  # what a cut text has, and the whole may lack
_NO_LANGUAGE = re.compile("|und|zxx|mul|mis|q[a-t][a-z]")  # in ISO 639


def _usual_label(account: HeldAccount) -> str:
    named = (label for label in account.labels if not _NO_LANGUAGE.fullmatch(label))
    return max(named, key=account.labels.__getitem__, default="")


def _length(text: str) -> int:
    return len(" ".join(_AROUND_A_CUT.sub("", text).split()))


def is_fuller(post: Post, held: HeldPost) -> bool:
    """Of an imported post. An earlier file may have had only the start of a long text, or a repost without its original."""
    if held.post.repost_of or not held.is_from_file or edition(post) != edition(held.post):
        return False
    return bool(post.repost_of) or _length(post.text) > _length(held.post.text)


class Catalog:
    def __init__(self, frontier: Frontier, discovery: Discovery) -> None:
        self._changes = frontier.changes
        self._rules = frontier.plugins.rules
        self._platforms = frontier.plugins.platforms
        self._scope = frontier.plugins.settings.scope
        self._discovery = discovery
        self._authors: dict[AccountKey, Author] = {}
        self.observer: Observer  # of the capture that is being taken in

    def add_accounts(self, platform: str, accounts: Sequence[Account], imported: bool = False) -> None:
        changes = self._changes
        changes.fetch(ACCOUNTS, [AccountKey(platform, account.id) for account in accounts])
        self.observer.accounts(accounts)
        for account in accounts:
            held = changes.get(ACCOUNTS, AccountKey(platform, account.id))
            if held is not None and imported:  # a file may be old, and anyone can edit it
                continue
            if held is None:
                held = HeldAccount(platform, account)
            elif held.account == (account := merged_profile(held.account, account)) or (
                account.relay and not held.account.relay
            ):
                continue
            elif held.account.handle.lower() != account.handle.lower() and not held.account.guessed_handle:
                held.former = [*held.former, held.account.handle]
                changes.journal("rename", account=str(held.key), old=held.account.handle, new=account.handle)
                if held.seed:
                    changes.tally[RENAMED.name(f"{platform} @{held.account.handle} is now @{account.handle}")] = 1
            if held.seed and account.avatar != held.account.avatar:
                self._discovery.avatar(held, account.avatar)
            held.account = account
            self._authors.pop(held.key, None)
            changes.put(ACCOUNTS, held)

    def add_posts(self, targets: Sequence[ApiTarget], page: Page, capture: Capture) -> list[HeldPost]:
        """Gives the page's own posts that are new, or were found by a shorter way. They have no verdict yet."""
        changes, first = self._changes, targets[0]
        by_value = {target.ref.value: target for target in targets}
        everything = [post for post in (*page.context, *page.posts) if post.public]
        changes.fetch(POSTS, [PostKey(first.platform, post.id) for post in everything])
        changes.fetch(ACCOUNTS, [AccountKey(first.platform, post.author_id) for post in everything])
        guessed = {account.id for account in page.accounts if account.guessed_handle}
        for post in everything if guessed else ():
            if post.author_id in guessed and (
                author := changes.get(ACCOUNTS, AccountKey(first.platform, post.author_id))
            ):
                post.author = author.account.handle
        # What a stream or its fill gives, and a post that is asked for by name, is kept whatever its date.
        any_date = capture.job.is_segment or first.window or first.ref.kind == "post"
        along = [self._add(first, post, capture, context=True) for post in page.context if post.public]
        own = [
            self._add(by_value.get(post.locator if post.edit_of else post.id, first), post, capture, context=False)
            for post in page.posts
            if post.public and (any_date or self._in_window(post))
        ]
        for held in filter(None, along):
            self.consider(held)
        return list(filter(None, own))

    def _in_window(self, post: Post) -> bool:
        harvest = self._changes.harvest
        if not post.created_at:
            return True
        early = harvest.since is not None and post.created_at < times.iso(harvest.since)
        return not early and (harvest.until is None or post.created_at < times.iso(harvest.until))

    def _add(self, target: ApiTarget, post: Post, capture: Capture, context: bool) -> HeldPost | None:
        changes, now = self._changes, self._changes.harvest_id
        post, record, trail, source = replace(post, position=None), capture.record, target.trail, target.ref
        assert record is not None
        new = HeldPost(
            target.platform, post, record, now, now, trail.seed, trail.hops, capture.exchange.url, source, trail.depth
        )
        new.context, new.imported = context, bool(capture.job.importer)
        new.dropped = (capture.edits or UNEDITED).dropped_posts.get(post.id)
        old = replaced = changes.get(POSTS, new.key)
        if old and new.imported and (context or not ((old.context and old.is_from_file) or is_fuller(post, old))):
            return self._see_in_file(old, new)
        if old:  # another server has a name of its own for it
            self._add_aliases(new)
        if old and old.is_from_file and not new.imported and (old.context or not context):
            old = None  # what the platform itself says takes its place
        if old and new.dropped and not old.dropped:  # a dropped repeat leaves the copy that was kept
            post, record = new.post, new.record = old.post, old.record
            new.dropped = None
        listed = not (context or new.imported) and (
            source.kind not in _OWN_LISTS or (source.kind != "timeline" and target.is_seed)
        )
        if new.imported and not context and trail.seed.kind not in (*_OWN_LISTS, source.kind):
            listed, source = True, trail.seed  # the search that the other tool made
        lists = old.lists if old else []
        new.lists = [*lists, source] if listed and source not in lists else lists
        if old is None:
            if replaced is None:
                changes.edit_harvest().first_seen += 1
            self._sample(new)
            if post.repost_of and (author := changes.get(ACCOUNTS, new.author_key)):
                author.reposts += 1
                changes.put(ACCOUNTS, author)
            self.observer.new_post(new, replaced)
        else:
            versions = old.version, old.numbered
            if not self.observer.post(old, post, context):
                post, record = new.post, new.record = old.post, old.record
            # What a post's own server says is never replaced by what another server says of it.
            same = (old.post.text, old.post.links, old.post.media) == (post.text, post.links, post.media)
            if post.author == post.author_id:  # a stream may know an author only by id
                same = old.post.text == post.text
            elif old.post.author == old.post.author_id:
                same = False
            if post.is_outline != old.post.is_outline:
                same = post.is_outline
            if new.imported:  # it has come this far only since it is the fuller, or stands by itself
                same = same and old.post.repost_of == post.repost_of
                if old.last_collected > post.collected_at:  # the copy that gives way has the later counts
                    old.collected, old.counts = old.last_collected, old.counts or post_counts(old.post)
            second_hand = post.relay and post.relay != old.post.relay
            keep = second_hand or (context and not old.context) or (same and old.post.relay == post.relay)
            nearer = not context and (old.context or new.depth < old.depth)
            dropped = new.dropped or (old.dropped if context and not old.context else None)
            if keep and not nearer and new.lists is lists and dropped == old.dropped:
                return old if (old.version, old.numbered) != versions else None
            if keep and not (old.context and nearer and not second_hand):
                post, record = old.post, old.record
            way = new if nearer else old
            new = replace(
                old, post=post, record=record, changed=now, lists=new.lists, dropped=dropped,
                seed=way.seed, hops=way.hops, source=way.source, depth=way.depth, context=way.context, imported=way.imported,
                via=old.via if record == old.record else new.via, seen=old.seen if record == old.record else self.observer.time,
            )  # fmt: skip
            if old.context and not context:
                new.verdict, new.harvest = None, now
        changes.put(POSTS, new)
        self._add_aliases(new)
        return new

    def _see_in_file(self, held: HeldPost, new: HeldPost) -> HeldPost | None:
        """What is held keeps its words. If it had only come along with another, it now stands by itself."""
        self.observer.post(held, new.post, new.context)
        self._add_aliases(held)
        if new.context or not held.context:
            return None
        held.context, held.imported, held.verdict, held.harvest = False, True, None, new.harvest
        held.seed, held.hops, held.source, held.depth, held.changed = new.seed, new.hops, new.source, 0, new.harvest
        return held

    def _add_aliases(self, held: HeldPost) -> None:
        for name in held.names[1:] if held.post.locator or held.post.aliases else ():
            self._changes.put(POST_ALIASES, PostAlias(name, held.key))

    def see_again(self, held: HeldPost, post: Post) -> None:
        version = held.version
        self.observer.post(held, post, context=False)
        self._add_aliases(held)
        if held.version != version:
            self.consider(held)
        elif held.accepted and post.latest_id == held.post.latest_id:  # it may name a later version
            self._discovery.complete(held, [ref for ref in post.needs if ref not in held.post.needs])

    def note_state(self, name: PostKey, state: str) -> None:
        """A reply says that it is deleted, closed or present, without showing it."""
        held = post_by_name(self._changes, name)
        # Only the server that we have a post from can say that it is gone.
        if held and name.id in (held.post.id, held.post.locator):
            self.observer.post_state(held, state)

    def _sample(self, held: HeldPost) -> None:
        post = held.post
        account = self._changes.get(ACCOUNTS, held.author_key) if self._rules.judges_posts else None
        if account and post.text and not post.repost_of and len(account.texts) < _SAMPLE_TEXTS:
            label = _usual_label(account)
            account.texts = [*account.texts, post.text[:300]]
            account.labels = account.labels | {post.lang: account.labels.get(post.lang, 0) + 1}
            self._authors.pop(account.key, None)
            self._changes.put(ACCOUNTS, account)
            if len(account.texts) > 1 and _usual_label(account) != label:  # earlier verdicts may rest on it
                self._changes.flush()
                earlier = self._changes.store.scan(POSTS, "author", account.key)
                self.reconsider([each for each in earlier if each.verdict])

    def _author(self, key: AccountKey) -> Author:
        if key not in self._authors:
            held = self._changes.get(ACCOUNTS, key)
            author = Author(key.platform, None)
            if held:
                label = _usual_label(held)
                author = Author(
                    held.platform, replace(held.account), bool(held.seed), tuple(held.texts), label, held.verdict
                )
            platform = self._platforms.get(author.platform)
            author.domain_handle = platform is not None and platform.domain_handles
            self._authors[key] = author
        return self._authors[key]

    def judge(self, held: HeldPost) -> bool:
        """Gives whether the post is in scope."""
        old = held.verdict
        verdict = self._rules.post(held.post, self._author(held.author_key))
        if (
            not verdict.accepted
            and not self._scope.judge_seeds
            and held.source == held.seed
            and held.seed.kind == "post"
        ):
            verdict = ASKED_FOR
        verdict = held.dropped or verdict
        if verdict != old:
            held.verdict = verdict
            if old is None or old.accepted != verdict.accepted:
                held.changed = self._changes.harvest_id
                self._count(held, old, verdict)
            self._changes.put(POSTS, held)
        return verdict.accepted

    def _count(self, held: HeldPost, old: Verdict | None, new: Verdict) -> None:
        if held.context:
            return
        tally = self._changes.tally
        counted = old is not None and held.harvest == self._changes.harvest_id
        for verdict, step in ((new, 1), (old, -1)) if counted else ((new, 1),):
            assert verdict is not None
            tally[decision("post", verdict)] += step
            tally["posts"] += step * verdict.accepted

    def judge_account(self, key: AccountKey, fresh: Sequence[Post]) -> Verdict | None:
        """Judge a discovered account by its profile and posts, and its earlier posts by that."""
        held = self._changes.get(ACCOUNTS, key)
        if held is None or (held.seed and not self._scope.judge_seeds):
            return None
        earlier = self._changes.store.first(POSTS, "author", key, 20)
        posts = {post.id: post for post in (*fresh, *(earlier_post.post for earlier_post in earlier))}
        verdict = self._rules.account(self._author(key), list(posts.values()))
        self._changes.tally[decision("account", verdict)] += 1
        changed = held.verdict is None or held.verdict.accepted != verdict.accepted
        held.verdict = verdict
        self._changes.put(ACCOUNTS, held)
        self._authors.pop(key)
        if changed:
            self.reconsider(self._changes.store.scan(POSTS, "author", key))
        return verdict

    def promote(self, target: CallTarget) -> None:
        """An account turned out to be nearer a seed, so its posts lead further than they did."""
        key, trail = AccountKey(target.platform, target.account), target.trail
        self._authors.pop(key, None)
        posts = self._changes.current(POSTS, self._changes.store.scan(POSTS, "author", key))
        for held in posts:
            if held.depth > trail.depth and not held.context:
                held.depth, held.seed, held.hops = trail.depth, trail.seed, trail.hops
                self._changes.put(POSTS, held)
        self.reconsider(posts)

    def reconsider(self, posts: Iterable[HeldPost]) -> None:
        for held in self._changes.current(POSTS, posts):
            self.consider(held)

    def consider(self, held: HeldPost) -> None:
        """Judge a post, and follow it if it is in scope."""
        self.judge(held)
        self.follow(held)

    def follow(self, held: HeldPost) -> None:
        if held.accepted and not held.context and not held.imported:
            verdict = self._author(held.author_key).verdict
            if not (held.depth and verdict and not verdict.accepted):
                self._discovery.post(held)
