"""Takes in an API capture: its posts and accounts, its marks, and the call that comes next."""

from itertools import filterfalse

from msgspec.structs import replace

from socialcrawl.catalog.audit import take_audit
from socialcrawl.catalog.counts import (
    count_erased,
    reconcile_followers,
    reconcile_thread,
    reconcile_timeline,
    with_new_replies,
)
from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.posts import Catalog
from socialcrawl.catalog.sightings import note_listed
from socialcrawl.catalog.signed import keep_known_urls
from socialcrawl.config.guard import PluginFault
from socialcrawl.frontier.api_scheduler import pager, post_limit
from socialcrawl.frontier.frontier import WITHDRAWN, Frontier
from socialcrawl.plugin.model import Account, Page
from socialcrawl.plugin.platform import (
    NotPermitted,
    NotThisPlatform,
    QueueStopped,
    QuotaSpent,
    RateLimited,
    Refused,
    Stopped,
    Temporary,
    TooOld,
    Unavailable,
)
from socialcrawl.schema.capture import UNEDITED, Capture
from socialcrawl.schema.causes import PERMISSION
from socialcrawl.schema.entry import Entry, Gap
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.history import CLOSED, DELETED, NOT_PERMITTED
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldAccount, HeldPost
from socialcrawl.schema.tally import GUESSED, decision
from socialcrawl.schema.target import ApiTarget, AuditTarget, CallTarget, LookupTarget, Paging
from socialcrawl.store.lookup import bound_account

_SMALL_PAGE = 20


class ApiIntake:
    def __init__(self, frontier: Frontier, discovery: Discovery, catalog: Catalog) -> None:
        self._frontier = frontier
        self._changes = frontier.changes
        self._discovery = discovery
        self._catalog = catalog

    def take(self, capture: Capture) -> None:
        page, targets = capture.page, capture.job.calls
        self._changes.tally["calls"] += capture.exchange.sent
        if capture.wait:
            queue = self._frontier.queue(self._frontier.queue_name(targets[0]), targets[0].platform)
            self._frontier.halt_if_too_long(queue, capture.wait)
        if capture.refusal:
            for target in targets:
                self._frontier.reject(self._frontier.entry(target), capture.refusal)
            return
        in_scope, before = True, self._changes.harvest.posts
        if page is not None:
            keep_known_urls(self._frontier, targets[0].platform, page)
        if isinstance(targets[0], AuditTarget):
            take_audit(self._frontier, self._discovery, self._catalog, capture)
        elif page is not None:
            in_scope = self._keep(capture, targets[0], page)
        for target in filterfalse(self._frontier.withdrawals.erased.has_target, targets):
            self._note_closed_account(target, capture)
            entry = self._frontier.entry(target)
            entry.record, entry.status = capture.record or entry.record, int(capture.exchange.status)
            # While this call was out, the target may have been found by a shorter way, or for another time.
            renewed = entry.queue and (
                entry.call.trail.depth < target.trail.depth or entry.call.window != target.window
            )
            latest = entry.call if renewed else target
            if page is None:
                self._failed(entry, target, capture)
            elif target.value in page.missing:
                self._unavailable(entry, page.missing[target.value])
            elif isinstance(latest, LookupTarget) and not page.cursor:
                self._looked_up(entry, latest, capture, page)
                continue
            else:
                self._turn_page(entry, target, capture, in_scope, self._changes.harvest.posts - before)
            if renewed:
                self._frontier.enqueue(entry, latest)

    def _note_closed_account(self, target: ApiTarget, capture: Capture) -> None:
        failure = capture.failure
        said = str(failure) if isinstance(failure, Unavailable) and not isinstance(failure, Refused) else ""
        said = NOT_PERMITTED if isinstance(failure, NotPermitted) else said
        reason = capture.page.missing.get(target.value) if capture.page else said
        if reason and capture.record and (id := self._account_asked_for(target)):
            self._catalog.observer.account_state(id, f"{CLOSED}: {reason}", reason)

    def _account_asked_for(self, target: ApiTarget) -> str:
        """A handle alone may have passed to another."""
        if isinstance(target, LookupTarget) and target.by:
            held = bound_account(self._changes, target.wanted)
            return held.account.id if held else ""
        return target.account if isinstance(target, CallTarget) and target.ref.kind == "timeline" else ""

    def _keep(self, capture: Capture, target: CallTarget | LookupTarget, page: Page) -> bool:
        """Catalog and follow what the page holds. Gives False for a discovered account that the rules reject."""
        catalog, plugins, depth = self._catalog, self._frontier.plugins, target.trail.depth
        if target.stands_for and depth > plugins.settings.discover.hops:
            return True  # asked only to learn whether the link is the platform's
        catalog.add_accounts(target.platform, page.accounts)
        if isinstance(target, LookupTarget) and not target.then and plugins.settings.scope.by_place:
            self._changes.flush()
            for id in page.members:
                catalog.reconsider(self._changes.store.scan(POSTS, "author", AccountKey(target.platform, id)))
        for refusal in (capture.edits or UNEDITED).dropped_accounts.values():
            self._changes.tally[decision("account", refusal)] += 1
        if isinstance(target, CallTarget) and target.is_seed and target.ref.kind == "timeline" and not target.account:
            self._find_seed_account(target, page)
        if capture.exchange.remains and isinstance(target, CallTarget) and target.ref.kind == "timeline":
            count_erased(self._frontier, target, page)
        answered = with_new_replies(self._changes, target, page)
        asked = self._held(target, page) if target.ref.kind == "post" else []
        completed = {held.key for held in asked if held.post.is_outline}  # and so counted already
        fresh = catalog.add_posts(capture.job.calls, page, capture)
        self._complete_outlines(target, page)
        for name in page.deleted if target.ref.kind != "post" else ():  # a list may keep their places
            catalog.note_state(PostKey(target.platform, name), DELETED)
        for held in answered:
            self._discovery.thread(held)
        verdict = None
        first = not (target.paging and target.paging.page)
        if (
            isinstance(target, CallTarget)
            and target.ref.kind == "timeline"
            and target.account
            and depth
            and first
            and plugins.rules.judges_accounts
        ):
            verdict = catalog.judge_account(AccountKey(target.platform, target.account), page.posts)
            self._frontier.entry(target).verdict = verdict
        for held in fresh:
            catalog.consider(held)
        if fresh:
            self._changes.edit_harvest().posts += sum(held.key not in completed for held in fresh)
        if target.platform not in self._changes.harvest.without_files and any(held.post.lacks_file for held in fresh):
            harvest = self._changes.edit_harvest()
            harvest.without_files = [*harvest.without_files, target.platform]
        self._discovery.listed_by(target, page, capture.exchange.url)
        note_listed(catalog.observer, self._changes, target, page)
        return verdict is None or verdict.accepted

    def _held(self, target: ApiTarget, page: Page) -> list[HeldPost]:
        keys = [PostKey(target.platform, post.id) for post in page.posts]
        self._changes.fetch(POSTS, keys)
        return [held for key in keys if (held := self._changes.get(POSTS, key))]

    def _complete_outlines(self, target: ApiTarget, page: Page) -> None:
        """An outline is too little to judge a new post by, or to show that one has been edited or answered."""
        needs = {post.id: post.needs for post in page.posts if post.is_outline}
        for held in self._held(target, page) if needs else ():
            self._discovery.complete(held, needs.get(held.post.id, ()))
            self._discovery.author_for_scope(held)

    def _find_seed_account(self, target: CallTarget, page: Page) -> None:
        """A platform with no lookup asks for a timeline by the seed's own words, so its posts say whose it is."""
        name = target.ref.value.removeprefix("@").lower()
        for post in page.posts:
            if name in (post.author.lower(), post.author_id.lower()):
                held = self._changes.get(ACCOUNTS, AccountKey(target.platform, post.author_id))
                self._discovery.mark_as_seed(
                    held or HeldAccount(target.platform, Account(post.author_id, post.author)), target
                )
                return

    def _looked_up(self, entry: Entry, target: LookupTarget, capture: Capture, page: Page) -> None:
        alone = len(capture.job.targets) == 1
        dropped = (capture.edits or UNEDITED).dropped_accounts
        for id in page.members or [*(account.id for account in page.accounts), *dropped]:
            held = self._changes.get(ACCOUNTS, AccountKey(target.platform, id))
            if held and (alone or target.value.removeprefix("id:") in (id, held.account.handle.lower())):
                if not target.by:
                    entry.leads_to = self._discovery.found(target, held, entry.votes) if target.then else ""
                    if target.is_seed and self._frontier.plugins.platforms[target.platform].guess(target.wanted):
                        self._changes.tally[GUESSED.name(target.platform)] += 1
                if target.is_seed and held.account.moved_to:
                    entry.gaps = [*entry.gaps, Gap("moved", f"it has moved to {held.account.moved_to}")]
                self._frontier.succeed(entry, entry.status)
                return
        if dropped:
            self._frontier.reject(entry, next(iter(dropped.values())))
        elif capture.exchange.remains:  # an erased account, under a name that it has taken since
            self._frontier.reject(entry, WITHDRAWN)
        else:
            self._unavailable(entry, "")

    def _unavailable(self, entry: Entry, reason: str) -> None:
        if not reason:
            self._frontier.fail(entry, Gap("failed", "the reply leaves it out, and does not say why"), entry.status)
        elif isinstance(entry.target, AuditTarget):  # that is an answer
            self._frontier.succeed(entry, entry.status, reason)
        else:
            self._frontier.fail(entry, Gap("unavailable", reason), entry.status)

    def _turn_page(self, entry: Entry, target: ApiTarget, capture: Capture, in_scope: bool, fresh: int) -> None:
        paging, page = pager(self._frontier, entry), capture.page
        assert page is not None
        if isinstance(target, CallTarget) and target.languages and not (target.paging and target.paging.page):
            paging.gaps.append(Gap("filtered", "scope.in_query is set: posts that the platform mislabels are missing"))
        if page.capped:
            paging.gaps.append(Gap("cap", page.capped, on_request=True))
        following = paging.advance(target.paging or Paging(), page, capture.job.size, capture.server_time, fresh)
        limit = post_limit(self._frontier.plugins, target)
        if not in_scope and entry.verdict:
            self._frontier.refuse(entry, entry.verdict, entry.status)
            return
        if following and limit and following.limit is not None:
            if limit[1] == "discover.posts" and following.after is None:  # the newest so many, over all harvests
                following.limit = min(following.limit, following.taken + limit[0] - paging.marks.posts)
            if following.taken >= following.limit:
                if limit[1] != "discover.posts":
                    paging.gaps.append(paging.gap("limit", f"{limit[1]} = {limit[0]} was reached", following))
                following = None
        if following is None and isinstance(target, CallTarget):
            if target.ref.kind == "thread":
                reconcile_thread(self._frontier, entry, target, page)
            elif target.ref.kind == "followers":
                reconcile_followers(self._frontier, entry, target, page)
            elif target.ref.kind == "timeline" and target.account:
                following = reconcile_timeline(self._frontier, entry, target, capture.server_time)
        if following:
            target = replace(target, trail=replace(target.trail, via=capture.exchange.url))
        self._go_on(entry, target, following)

    def _go_on(self, entry: Entry, target: ApiTarget, paging: Paging | None) -> None:
        if paging:
            self._frontier.enqueue(entry, replace(target, paging=paging, tries=0, waits=0))
        else:
            self._frontier.succeed(entry, entry.status)

    def _ask_for_less(self, target: ApiTarget, size: int) -> None:
        """Some servers fail on large pages only. Where it is free, a very small page would only mislead the paging."""
        endpoint = self._frontier.plugins.endpoint(target.ref)
        least = endpoint.sizes[0] if endpoint.price else _SMALL_PAGE
        if size > least:
            queue = self._frontier.queue(self._frontier.queue_name(target), target.platform)
            queue.page_size = max(least, size // 2)

    def _failed(self, entry: Entry, target: ApiTarget, capture: Capture) -> None:
        frontier, failure = self._frontier, capture.failure
        paging, step = pager(frontier, entry), target.paging or Paging()
        federated = frontier.plugins.platforms[target.platform].federated
        stands_for = None if isinstance(target, AuditTarget) else target.stands_for
        if isinstance(failure, Temporary) and capture.exchange.sent:
            self._ask_for_less(target, capture.job.size)
        if capture.retry:
            limited = isinstance(failure, RateLimited)
            frontier.enqueue(entry, replace(target, waits=target.waits + limited, tries=target.tries + (not limited)))
        elif capture.outage:
            frontier.leave(entry, paging.gap("network", str(failure), step), entry.status)
        elif isinstance(failure, QueueStopped | RateLimited):
            reason = f"the rate limit does not lift ({failure})" if isinstance(failure, RateLimited) else str(failure)
            queue = frontier.queue(frontier.queue_name(target), target.platform)
            queue.halted, queue.is_spent = reason, isinstance(failure, QuotaSpent)
        elif isinstance(failure, Stopped):
            harvest = self._changes.edit_harvest()
            harvest.halted = harvest.halted | {target.platform: str(failure)}
        elif isinstance(failure, TooOld):
            self._go_on(entry, target, paging.too_old(step, capture.server_time))
        elif stands_for and (
            isinstance(failure, NotThisPlatform) or (federated and not entry.record and capture.exchange.status < 0)
        ):
            entry.leads_to = self._discovery.as_page(target, stands_for)
            frontier.succeed(entry, entry.status, f"crawled as a web page: {failure}")
        elif isinstance(failure, Unavailable | NotThisPlatform):
            if isinstance(target, LookupTarget) and target.by:  # its list has been asked for too, and will say so
                frontier.succeed(entry, entry.status, str(failure))
            elif isinstance(failure, NotPermitted):
                frontier.fail(entry, paging.gap(PERMISSION, str(failure), step), entry.status)
            elif isinstance(target, LookupTarget) and not isinstance(failure, Refused):
                self._unavailable(entry, str(failure))
            elif step.cursor and (onward := paging.without_cursor(step)):  # cursors are only hints
                self._go_on(entry, target, onward)
            elif (
                step.cursor and not step.cursors and not isinstance(target, LookupTarget)
            ):  # one that an earlier harvest left
                self._go_on(entry, target, replace(step, cursor=""))
            elif step.page or isinstance(failure, Refused):
                frontier.fail(entry, paging.gap("failed", str(failure), step), entry.status)
            else:
                self._unavailable(entry, str(failure))
        else:
            frontier.fail(
                entry,
                paging.gap(
                    "plugin"
                    if capture.fault or capture.exchange.status == Status.FAULT or isinstance(failure, PluginFault)
                    else "failed",
                    str(failure),
                    step,
                ),
                entry.status,
            )
