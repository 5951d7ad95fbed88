"""Reconciles what is held with what a platform counts."""

from collections import defaultdict

from msgspec.structs import replace

from socialcrawl.collection.erased import NAME
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.api_scheduler import pager
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Page, Post, Ref
from socialcrawl.schema.causes import UNCONFIRMED
from socialcrawl.schema.entry import Entry, Gap
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.marks import Marks
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldAccount, HeldPost
from socialcrawl.schema.target import ApiTarget, CallTarget, Paging
from socialcrawl.store import Store
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import post_by_name

_DAY = 24 * 3600
_MOST_DAYS = 32
_FEW = 5


def counted_posts(store: Store, plugins: Plugins, held: HeldAccount) -> int:
    """The account's posts that are held, counted as its platform counts."""
    if plugins.platforms[held.platform].has_comments:
        posts = sum(not each.post.reply_to for each in store.scan(POSTS, "author", held.key)) + len(held.erased)
    else:
        posts = store.count(POSTS, "author", held.key, 1 << 40) + len(held.erased)
    return posts if plugins.platforms[held.platform].counts_reposts else posts - held.reposts


def count_erased(frontier: Frontier, target: CallTarget, page: Page) -> None:
    """They are no gap in its timeline."""
    with_reposts = frontier.plugins.platforms[target.platform].counts_reposts
    stand_ins = (post for post in page.posts if post.author_id == NAME and (with_reposts or not post.repost_of))
    positions = {post.position or 0 for post in stand_ins}
    if positions and (account := frontier.changes.get(ACCOUNTS, AccountKey(target.platform, target.account))):
        account.erased = sorted(positions.union(account.erased))
        frontier.changes.put(ACCOUNTS, account)


def _count_gap(held: int, counted: int, what: str, doubt: str = "") -> Gap:
    """Counts take in what is private, hidden or lately deleted, so a small difference is no news."""
    detail = f"{held:,} of about {counted:,} {what}" + (f"; {doubt}" if doubt else "")
    return Gap("count", detail, size=counted - held, minor=not doubt and counted - held <= max(_FEW, counted // 10))


def reconcile_timeline(frontier: Frontier, entry: Entry, target: CallTarget, now: float) -> Paging | None:
    """At the end of an account's list. Gives the paging that reads it all again, if posts may have been missed."""
    changes, marks, paging = frontier.changes, entry.marks, target.paging or Paging()
    account = changes.get(ACCOUNTS, AccountKey(target.platform, target.account))
    if not (account and marks):
        return None
    certain = [gap for gap in entry.gaps if gap.cause != UNCONFIRMED]
    if (counted := account.account.post_count) is None:
        if paging.had_room and paging.floor in marks.unsure:  # with no count to go by, that must do
            marks.end_at(paging.floor)
            entry.gaps = certain
        return None
    if not counted:
        entry.gaps = certain
    if target.window or changes.harvest.until or any(not gap.final for gap in certain):
        return None
    if target.trail.depth and not marks.ended:  # of a discovered account, only the newest posts are wanted
        return None
    changes.flush()
    held = counted_posts(changes.store, frontier.plugins, account)
    deficit, in_part = counted - held, bool(changes.harvest.since) and not marks.ended
    expected = marks.deficit if marks.deficit is not None else deficit if in_part else 0
    if in_part and deficit > expected and entry.gaps != certain:  # to read it again would give the same empty page
        entry.gaps = [*certain, _growth_gap(deficit - expected, "its list is empty", deficit - expected <= _FEW)]
        return None
    gap = _count_gap(held, counted, "posts") if deficit > 0 and not (in_part or certain) else None
    if gap and changes.harvest.since:
        gap = replace(gap, detail=f"{gap.detail}; some may be from before the start date, which its list did not reach")
    if deficit <= 0 or not in_part:  # the count says more than an empty page does
        entry.gaps = certain
    for end in marks.unsure if deficit <= 0 else ():
        marks.end_at(end)
    # Also where the difference shrinks, since deletions may hide posts that were slipped in.
    is_suspect = bool(gap and not gap.minor) or (deficit != expected and not target.trail.depth)
    is_recounted = _end_recount(marks, changes.harvest_id, deficit, now)
    if not deficit:  # the next difference is news, whatever became of the earlier ones
        marks.vain_recounts = 0
    if is_recounted or frontier.plugins.endpoint(target.ref).price or (marks.deficit is None and deficit <= expected):
        marks.deficit = deficit
    elif is_suspect and _is_recount_due(marks, now):
        marks.forget_ranges()
        marks.chase, entry.gaps = (changes.harvest_id, deficit), certain
        again = pager(frontier, entry).first(paging.limit if target.trail.depth else None)
        return again and replace(again, page=1)
    elif in_part and deficit > expected:
        gap = _growth_gap(deficit - expected, "they may be from before the start date", minor=True)
    if gap and not (target.trail.depth and gap.minor):
        entry.gaps.append(gap)
    return None


def _growth_gap(more: int, remark: str, minor: bool) -> Gap:
    return Gap("count", f"{more:,} more posts are counted than listed; {remark}", size=more, minor=minor)


def _end_recount(marks: Marks, harvest: str, deficit: int, now: float) -> bool:
    """Gives whether all was read again in one harvest. Between two, a post may be slipped into the part that is done."""
    if marks.chase is None:
        return False
    (begun_in, before), marks.chase = marks.chase, None
    marks.vain_recounts = 0 if deficit < before else marks.vain_recounts + 1
    marks.recounted = now
    return begun_in == harvest


def _is_recount_due(marks: Marks, now: float) -> bool:
    """Someone who often posts in private must not have all read again each day."""
    wait = 0 if marks.vain_recounts < 2 else min(2 ** min(marks.vain_recounts - 2, 9), _MOST_DAYS) * _DAY
    return not 0 <= now - marks.recounted < wait


def reconcile_followers(frontier: Frontier, entry: Entry, target: CallTarget, page: Page) -> None:
    """Counts take in closed accounts, which are many among followers."""
    account = frontier.changes.get(ACCOUNTS, AccountKey(target.platform, target.account))
    listed = len(page.members) + (target.paging.taken if target.paging else 0)
    if account is None or (counted := account.account.follower_count) is None:
        return
    entry.gaps = [gap for gap in entry.gaps if gap.cause != UNCONFIRMED]
    if not entry.gaps and listed < counted:
        gap = _count_gap(listed, counted, "followers")
        entry.gaps.append(replace(gap, minor=gap.minor or 2 * listed > counted))


def reconcile_thread(frontier: Frontier, entry: Entry, target: CallTarget, page: Page) -> None:
    """A reply that lacks replies of its own is asked for by itself, where that is free."""
    changes, root = frontier.changes, post_by_name(frontier.changes, PostKey(target.platform, target.ref.value))
    replies: dict[str, list[Post]] = defaultdict(list)
    for post in page.posts:
        replies[post.reply_to].append(post)
    changes.flush()

    def found(post: Post) -> int:
        names = {post.id, post.locator} - {""}
        stored = sum(changes.store.count(POSTS, "parent", PostKey(target.platform, name), 1 << 40) for name in names)
        return max(stored, sum(len(replies[name]) for name in names))

    if root is None:
        return
    top = next((post for post in page.posts if post.id == root.post.id), root.post)
    held = found(top)
    if frontier.plugins.platforms[target.platform].has_comments and not top.reply_to:
        # Each of these has a list of its own, which answers for its count.
        held += sum(each.post.reply_count or 0 for each in changes.store.scan(POSTS, "parent", root.key))
    if top.reply_count and held < top.reply_count:
        entry.gaps.append(_count_gap(held, top.reply_count, f"replies to {top.url}", page.doubt))
    waiting = [] if frontier.plugins.endpoint(target.ref).price else [top]
    below = {top.id}  # a server may list a circle
    while waiting:
        parent = waiting.pop()
        for post in (post for name in {parent.id, parent.locator} - {""} for post in replies[name]):
            if post.id in below:
                continue
            below.add(post.id)
            waiting.append(post)
            if post.reply_count and found(post) < post.reply_count:
                frontier.offer(CallTarget(Ref(target.platform, "thread", post.locator or post.id), target.trail))


def with_new_replies(changes: Changes, target: ApiTarget, page: Page) -> list[HeldPost]:
    """The posts in scope that this page gives more replies than they had. They are held with the new count."""
    counted = {PostKey(target.platform, post.id): post for post in page.posts if post.reply_count}
    changes.fetch(POSTS, counted)
    grown = []
    for key, post in counted.items():
        held = changes.get(POSTS, key)
        if held and held.accepted and (post.reply_count or 0) > (held.post.reply_count or 0):
            held.post = replace(held.post, reply_count=post.reply_count, thread=post.thread or held.post.thread)
            changes.put(POSTS, held)
            grown.append(held)
    return grown
