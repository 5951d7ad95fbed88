"""Turns seeds, links and accounts into targets."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from socialcrawl.frontier.frontier import WITHDRAWN, Frontier, score, url_verdict
from socialcrawl.frontier.ways import way_to_call
from socialcrawl.plugin.model import Mention, Page, Post, Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema import tally
from socialcrawl.schema.entry import Outcome
from socialcrawl.schema.history import POST_VERSIONS, PROFILES
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    POSTS,
    SEEDS,
    URL_ALIASES,
    WAYS,
    HeldAccount,
    HeldPost,
    Seed,
    UrlAlias,
)
from socialcrawl.schema.target import (
    WEB,
    ApiTarget,
    CallTarget,
    LookupTarget,
    PageTarget,
    StandIn,
    Target,
    Trail,
    Window,
)
from socialcrawl.store.lookup import bound_account, find_account, post_by_name
from socialcrawl.util import urls
from socialcrawl.util.languages import language_code

_UNSEEN = -1 << 40
OPTED_OUT = Verdict(False, "the account has opted out; discover.opted_out=true follows it all the same", "consent")
PROTECTED = Verdict(False, "the account is protected", "consent")


class Discovery:
    def __init__(self, frontier: Frontier, seen: dict[str, int]) -> None:
        self.withdrawals = frontier.withdrawals
        self._frontier = frontier
        self._changes = frontier.changes
        self._plugins = frontier.plugins
        self._settings = frontier.plugins.settings
        self.dropped: Mapping[str, Verdict] = {}  # links of the capture at hand that a Scrapy component dropped
        self._committed = seen
        self.seen: dict[str, int] = {}  # joins the caller's once the commit holds

    def seed(self, seed: Seed, origin: Ref | None = None, window: Window | None = None) -> None:
        """A stream fills a gap by giving its own seed as `origin`, and the time that it missed."""
        ref, origin, scope = seed.ref, origin or seed.ref, self._settings.scope
        if ref.platform == WEB:
            judged = scope.judge_seeds and self._plugins.rules.judges_pages
            self.page(PageTarget(ref.value, Trail(origin), left=self._settings.web.hops, judged=judged))
            return
        endpoint = self._plugins.endpoint(ref)
        trail = Trail(origin, "I", self._plugins.platforms[ref.platform].web_url(ref))
        stands_for = StandIn(seed.link) if seed.link else None
        for link in seed.links:
            self._add_alias(urls.escaped_fragment(link) if urls.has_route(link) else link, ref)
        if not endpoint.of_account:
            languages = tuple(map(language_code, scope.lang)) if scope.in_query and endpoint.filters else ()
            self._frontier.offer(CallTarget(ref, trail, window=window, languages=languages, stands_for=stands_for))
            return
        lookup = replace(LookupTarget.before(ref, trail), window=window, stands_for=stands_for)
        held = bound_account(self._changes, ref)
        by = self._plugins.platforms[ref.platform].recheck(held.account) if held and not window else ""
        if held:
            self.found(lookup, held, 0)
        # Only the profile says how many posts there are, and whether it is suspended or has moved.
        if not held or (by and not self._is_withdrawn(held) and self._is_profile_due(held)):
            self._frontier.offer(replace(lookup, by=by))

    def _is_withdrawn(self, held: HeldAccount) -> bool:
        return self.withdrawals.hides_account(held.platform, held.account)

    def _is_profile_due(self, held: HeldAccount) -> bool:
        if not self._plugins.platforms[held.platform].endpoints["account"].price:
            return True
        profile, days = self._changes.get(PROFILES, held.key), self._settings.history.profile_days
        if profile and profile.closed:  # only its profile tells that it is back
            return True
        return not (profile and abs(self._changes.harvest.started - profile.last_seen) < days * 24 * 3600)

    def found(self, lookup: LookupTarget, held: HeldAccount, votes: int) -> str:
        """Queue the list that a lookup was for. Gives its key."""
        target = _list_of(held, lookup.then, lookup.trail, lookup.window)
        objection = self._objection(held, named=not (lookup.trail.depth or lookup.listed))
        if lookup.is_seed and lookup.then == "timeline" and not objection:
            self.mark_as_seed(held, target)
            has_followers = "followers" in self._plugins.platforms[held.platform].endpoints
            if self._settings.discover.followers and has_followers and not lookup.window:
                self._frontier.offer(_list_of(held, "followers", lookup.trail.step("I")))
        self._offer_list(target, objection, votes)
        return target.key

    def mark_as_seed(self, held: HeldAccount, timeline: CallTarget) -> None:
        if not held.seed:
            held.seed = timeline.trail.seed
            self._changes.put(ACCOUNTS, held)
            self._frontier.promoted.append(replace(timeline, account=held.account.id))
        elif held.seed != timeline.trail.seed and self._has_replaced(timeline.trail.seed, held.seed):
            held.earlier_seeds = [*held.earlier_seeds, (self._changes.harvest_id, held.seed)]
            held.seed = timeline.trail.seed
            self._changes.put(ACCOUNTS, held)

    def _has_replaced(self, new: Ref, old: Ref) -> bool:
        """As when a sheet is given an account's new handle."""
        listed, dropped = (self._changes.get(SEEDS, ref) for ref in (new, old))
        return bool(listed and listed.active and not (dropped and dropped.active))

    def _objection(self, held: HeldAccount, named: bool) -> Verdict | None:
        """Only an account that the curator `named` is harvested against its own wish."""
        if self._is_withdrawn(held):
            return WITHDRAWN
        if named:
            return None
        if held.account.opted_out and not self._settings.discover.opted_out:
            return OPTED_OUT
        return PROTECTED if held.account.protected else None

    def _offer_list(self, target: CallTarget, objection: Verdict | None, votes: int) -> None:
        if objection:
            self._refuse(target, objection, "account")
        else:
            self._frontier.offer(target, votes)

    def listed_by(self, target: ApiTarget, page: Page, url: str) -> None:
        """Queue the accounts and other things that the page at `url` lists."""
        trail = target.trail
        if not isinstance(target, LookupTarget):
            for member in page.members:
                self.account(target.platform, trail.step("I", url).deeper(), Mention(id=member))
        for ref in page.refs:
            if ref.platform != WEB:
                # What a seed lists, such as the accounts on a list, is part of that seed.
                self._listed(trail.step("" if target.is_seed else "I", url), ref)
            elif link := urls.clean(ref.value):
                self.url(PageTarget("", trail.step("E", url), once=True), link)

    def _listed(self, trail: Trail, ref: Ref) -> None:
        if self._plugins.endpoint(ref).of_account:
            lookup = replace(LookupTarget.before(ref, trail), listed=True)
            if held := self._changes.get(ACCOUNTS, AccountKey(ref.platform, ref.value)):
                self.found(lookup, held, 0)
            else:
                self._frontier.offer(lookup)
        elif ref.kind != "post" or not post_by_name(self._changes, PostKey(ref.platform, ref.value)):
            self._frontier.offer(CallTarget(ref, trail))

    def account(self, name: str, trail: Trail, mention: Mention) -> None:
        """Discover an account on the platform `name`. `trail` already has the new depth."""
        platform, discover = self._plugins.platforms[name], self._settings.discover
        key = AccountKey(name, mention.id)
        if trail.depth > discover.hops or not discover.posts or "timeline" not in platform.endpoints:
            return
        if self.withdrawals.hides_mention(name, mention) or not (mention.id or mention.handle):
            return
        held = self._changes.get(ACCOUNTS, key) if mention.id else None
        timeline = Ref(name, "timeline", mention.id or mention.handle.lower())
        if self._frontier.rejudging and held and held.verdict and not held.verdict.accepted:
            return  # judging it again by new posts would cost money
        if held and held.account.locator and platform.endpoints["timeline"].of_account:
            self._offer_list(_list_of(held, "timeline", trail), self._objection(held, named=False), 1)
        elif not platform.endpoints["timeline"].of_account:  # such a timeline is asked for as a seed names it
            timeline = replace(timeline, value=mention.handle or mention.id)
            self._frontier.offer(CallTarget(timeline, trail, account=mention.id), 1)
        elif mention.id and not platform.has_opt_out:
            self._frontier.offer(CallTarget(timeline, trail, account=mention.id), 1)
        else:
            self._frontier.offer(LookupTarget.before(timeline, trail), 1)

    def post(self, held: HeldPost) -> None:
        """Queue what an in-scope post leads to, and the same for a post that it quotes or reposts."""
        if self.withdrawals.hides(held):
            return
        if held.platform not in self._plugins.platforms:
            return
        post, trail = held.post, held.trail
        call = trail.step("I")
        accounts: dict[str, Mention] = {}
        for part in (held, *self._shown_inside(held)):
            author = self._changes.get(ACCOUNTS, part.author_key)
            self._media_and_links(trail, part.post, author, trusted=part is held and bool(author and author.seed))
            for mention in (Mention(part.post.author, part.post.author_id), *part.post.mentions):
                accounts.setdefault(mention.id or mention.handle, mention)
            self.complete(held, part.post.needs)
        if held.earlier:  # another version may have come in the same reply, or after this one
            self._changes.flush()
            author = self._changes.get(ACCOUNTS, held.author_key)
            for version in self._changes.store.scan(POST_VERSIONS, "post", held.key):
                self._media_and_links(trail, version.post, author, trusted=bool(author and author.seed))
        if held.source.kind == "timeline":
            accounts.pop(post.author_id, None)
        further = call.deeper()
        for mention in accounts.values():
            self.account(held.platform, further, mention)
        self.thread(held)

    def imported_post(self, held: HeldPost) -> None:
        """Queue only its links and media: a file is no reason to harvest the accounts that it names."""
        if not self.withdrawals.hides(held) and held.platform in self._plugins.platforms:
            for part in (held, *self._shown_inside(held)):
                author = self._changes.get(ACCOUNTS, part.author_key)
                earlier = self._changes.store.scan(POST_VERSIONS, "post", part.key) if part.earlier else ()
                for post in (part.post, *(version.post for version in earlier)):
                    self._media_and_links(held.trail, post, author, trusted=False)

    def complete(self, held: HeldPost, needs: Sequence[Ref]) -> None:
        for ref in needs if not self.withdrawals.hides(held) else ():
            self._frontier.offer(CallTarget(ref, held.trail.step("I")))

    def author_for_scope(self, held: HeldPost) -> None:
        """An outline comes without its author's profile, which may be all that tells its place."""
        author = self._changes.get(ACCOUNTS, held.author_key)
        is_wanted = self._settings.scope.by_place and "account" in self._plugins.platforms[held.platform].endpoints
        if is_wanted and author and "location" not in author.account.sent and not self._is_withdrawn(author):
            ref = Ref(held.platform, "account", author.account.locator or author.account.id)
            self._frontier.offer(LookupTarget(ref, Trail(held.seed, held.hops + "I", held.via)))

    def avatar(self, held: HeldAccount, url: str) -> None:
        """A seed's new one, which no new post may bring along."""
        if held.seed and not self._is_withdrawn(held) and (clean := urls.clean(url)):
            way = PageTarget("", Trail(held.seed, "IE", held.account.url), once=True, spare=True)
            self.url(self._for_file(held.platform, way, clean), clean)

    def _for_file(self, platform: str, way: PageTarget, url: str) -> PageTarget:
        unsigned = self._plugins.platforms[platform].unsigned(url)
        return replace(way, unsigned=unsigned, once=True) if unsigned else way

    def thread(self, held: HeldPost) -> None:
        post, threads = held.post, self._settings.discover.threads
        endpoint = self._plugins.platforms[held.platform].endpoints.get("thread")
        wanted = endpoint and (threads == "always" or (threads == "free" and not endpoint.price))
        if post.thread and wanted and not self.withdrawals.hides(held):
            self._frontier.offer(CallTarget(Ref(held.platform, "thread", post.thread), held.trail.step("I")))

    def _shown_inside(self, held: HeldPost) -> Iterator[HeldPost]:
        for id in filter(None, (held.post.repost_of, held.post.quote_of)):
            other = self._changes.get(POSTS, PostKey(held.platform, id))
            if other and other.accepted and not self.withdrawals.hides(other):
                yield other

    def _media_and_links(self, trail: Trail, post: Post, author: HeldAccount | None, trusted: bool) -> None:
        assert trail.post is not None
        web, platform = self._settings.web, trail.post.platform
        embed = PageTarget("", trail.step("E"), once=not web.recapture)
        for media in post.media:
            if url := urls.clean(media.url):
                way = replace(embed, fallback=urls.clean(media.fallback) or "") if media.fallback else embed
                self.url(self._for_file(platform, way, url), url)
        if author and author.account.avatar and (avatar := urls.clean(author.account.avatar)):
            self.url(self._for_file(platform, replace(embed, spare=not author.seed), avatar), avatar, is_avatar=True)
        judged = self._plugins.rules.judges_pages and not (trusted and not self._settings.scope.judge_seeds)
        for link in post.links:
            way = replace(embed, trail=trail.step("L"), left=web.hops, judged=judged)
            # Each form is queued, so that a dead or forbidden shortener never costs the page.
            forms = list(dict.fromkeys(filter(None, map(urls.clean, (link.short, link.url, link.final)))))
            for url in forms:
                self.url(way if url == forms[-1] else replace(way, spare=True), url)
                way = replace(way, trail=way.trail.step("R", url.partition("#")[0]))

    def url(self, way: PageTarget, url: str, is_avatar: bool = False) -> None:
        """Queue a clean URL. `way` holds everything else about the target."""
        if self.withdrawals.erased.has_url(url):  # even a refusal would put it on record
            return
        merit = score(way.reach, way.trail.hops)
        # A lesser way to it must not hide that a post names it, nor a guess that a page embeds it.
        if way.trail.post and way.is_named:
            key = f"{way.trail.via if way.redirected else is_avatar or way.trail.post} {url}"
        else:
            key = f"guessed {url}" if way.guessed else url
        if merit <= self._committed.get(key, _UNSEEN) or merit <= self.seen.get(key, _UNSEEN):
            return
        if url not in self.dropped:  # another page's link to it may yet be kept
            self.seen[key] = merit
        target = replace(way, url=url)
        ref = self._platform_ref(target)
        if ref is None:
            self.page(target)
        elif not (way.guessed or self.withdrawals.erased.has_ref(ref)) and self._in_scope(
            target
        ):  # no call is paid for on a guess
            self._stand_in(target, ref)

    def links(self, way: PageTarget, found: Sequence[str]) -> None:
        """`url` for each of a page's many links, of which most are seen."""
        merit, committed, seen = score(way.reach, way.trail.hops), self._committed, self.seen
        is_named = way.trail.post and way.is_named
        for url in found:
            if is_named or (merit > committed.get(url, _UNSEEN) and merit > seen.get(url, _UNSEEN)):
                self.url(way, url)

    def page_again(self, target: PageTarget) -> None:
        """Forget what this or an earlier harvest made of it, and queue it."""
        entry = self._frontier.reopened(self._frontier.entry(target))
        entry.harvest = ""
        self._changes.put(ENTRIES, entry)
        ref = None if target.is_seed or target.guessed else self._platform_ref(target)
        if ref is None or self._plugins.platforms[ref.platform].federated:
            self.page(target)
        elif self._in_scope(target):  # its platform may have had no credentials the first time
            self._stand_in(target, ref)

    def page(self, target: PageTarget) -> None:
        """Queue a web page."""
        url = target.url
        if urls.has_route(url):
            target = replace(target, url=url.partition("#")[0])
            if "#!" in url or not target.trail.hops.endswith(("E", "X")):  # in data, `#/` points into a document
                route = replace(target, trail=target.trail.step("I", target.url), redirected=False)
                self.url(route, urls.escaped_fragment(url))
        if self._in_scope(target):
            self._frontier.offer(target)

    def _in_scope(self, target: PageTarget) -> bool:
        verdict = self.dropped.get(target.url) or url_verdict(
            self._plugins, self.withdrawals, target.url, target.trail.hops
        )
        if not verdict.accepted:
            self._refuse(target, verdict, "url")
        return verdict.accepted

    def _refuse(self, target: Target, verdict: Verdict, what: tally.Judged) -> None:
        entry = self._changes.get(ENTRIES, target.key)
        if (entry and entry.harvest == self._changes.harvest_id) or self.withdrawals.erased.has_target(target):
            return
        if entry and entry.captured and target.key in self.dropped:  # what an earlier harvest captured stays
            return
        entry = self._frontier.reopened(entry) if entry else self._frontier.entry(target)
        entry.target = target
        self._frontier.reject(entry, verdict, what)
        self._frontier.log_unfetched(entry, f"rule:{verdict.rule}")

    def too_deep(self, embed: PageTarget) -> None:
        if self._changes.get(ENTRIES, embed.key) is None and self._settings.web.embed_hops:
            hops = self._settings.web.embed_hops
            self._refuse(embed, Verdict(False, f"more than web.embed_hops = {hops} embeds deep", "embeds"), "url")

    def note_url_alias(self, url: str) -> Ref | None:
        """Remember a platform's URL as it was written, so that a view can be found under it."""
        try:
            ref = self._plugins.recognise(url) or self._plugins.post_named_by(url)
        except ValueError:
            return None
        if ref:
            self._add_alias(url, ref)
        return ref

    def _add_alias(self, url: str, ref: Ref) -> None:
        if "#" not in url and not (self._changes.get(URL_ALIASES, url) or self.withdrawals.erased.has_ref(ref)):
            self._changes.put(URL_ALIASES, UrlAlias(url, ref, self._changes.harvest_id))

    def not_followed(self, url: str) -> None:
        if url not in self._committed and url not in self.seen:
            self.seen[url] = _UNSEEN
            self.note_url_alias(url)

    def _platform_ref(self, target: PageTarget) -> Ref | None:
        """What a URL is on a platform that can be asked. Any other URL is a web page."""
        ref = self.note_url_alias(target.url)
        if ref and self._plugins.platforms[ref.platform].links_are_pages:
            return ref if self._is_taken_down(ref) else None
        if ref is None or self._plugins.platforms[ref.platform].missing_credentials(ref.kind, ref.value):
            return None
        # Countless sites have /@name and /tags/word. Only a post's link to an account or a post is worth a question.
        if self._plugins.platforms[ref.platform].federated:
            in_post = target.trail.post and target.trail.hops.rstrip("R").endswith("IL")
            return ref if in_post and ref.kind in ("timeline", "post") else None
        return ref

    def _is_taken_down(self, ref: Ref) -> bool:
        withdrawals = self.withdrawals
        if withdrawals.erased.has_ref(ref):
            return True
        if not withdrawals or ref.kind not in ("post", "timeline"):
            return False
        if ref.kind == "post":
            held = post_by_name(self._changes, key := PostKey(ref.platform, ref.value))
            return withdrawals.hides(held) if held else key in withdrawals
        account = find_account(self._changes.store, ref)
        return withdrawals.hides_mention(ref.platform, Mention(ref.value, account.account.id if account else ref.value))

    def _stand_in(self, page: PageTarget, ref: Ref) -> None:
        """Ask the API in place of fetching a script shell, which would also hide the view at that URL."""
        platform, trail = self._plugins.platforms[ref.platform], page.trail.step("I").deeper()
        if platform.links_are_pages:  # so it is here only because what it shows is withdrawn
            self._refuse(page, WITHDRAWN, "url")
            return
        of_account = self._plugins.endpoint(ref).of_account
        timeline = replace(ref, kind="timeline") if "timeline" in platform.endpoints else ref
        call = LookupTarget.before(timeline, trail) if of_account else CallTarget(ref, trail)
        call.stands_for = StandIn(page.url, page.judged)
        is_held = ref.kind == "post" and post_by_name(self._changes, PostKey(ref.platform, ref.value))
        followed = trail.depth <= self._settings.discover.hops and (of_account or ref.kind == "post")
        if not followed and isinstance(call, LookupTarget):
            call.then = ""
        if self._is_disowned(call):
            self._frontier.offer(page)
            return
        entry = self._frontier.entry(page)
        if not entry.queue:  # the call has an outcome of its own
            entry.leads_to, entry.instead = call.key, "a web page"
            entry.gaps = [entry.no_medium] if entry.for_medium else []
            entry.outcome = Outcome.CAPTURED if is_held or followed else Outcome.REFUSED
            self._frontier.finish(entry, 0, f"not fetched as a page: it is {ref}")
        self._frontier.note_way(entry, page)
        # It may only look like a federated platform, and only its server can say.
        if not (is_held or page.trail.is_posts_file) and (followed or platform.federated):
            self._changes.put(WAYS, way_to_call(page, call.key))
            self._frontier.offer(call, int(followed))

    def _is_disowned(self, call: ApiTarget) -> bool:
        """In this harvest, its server has turned out not to be the platform."""
        entry = self._changes.get(ENTRIES, call.key)
        if entry is None or entry.queue or entry.harvest != self._changes.harvest_id:
            return False
        onward = self._changes.get(ENTRIES, entry.leads_to) if entry.leads_to else None
        return onward is not None and isinstance(onward.target, PageTarget)

    def as_page(self, call: ApiTarget, stands_for: StandIn) -> str:
        """Crawl the URLs that an API call stood in for. Gives the key of the first."""
        hops = self._settings.web.hops
        first = PageTarget(stands_for.url, call.trail.before_call(), left=hops, judged=stands_for.judged)
        self._changes.flush()
        others = (self._changes.get(ENTRIES, way.trail.via) for way in self._changes.store.scan(WAYS, "url", call.key))
        pages = {other.target.key: other.target for other in others if other and other.leads_to == call.key}
        for page in ({first.key: first} | pages).values():
            entry = self._frontier.entry(page)
            if not entry.queue and not (entry.status and entry.harvest == self._changes.harvest_id):
                entry.leads_to = ""
                self._frontier.enqueue(entry, page)
        return first.key


def _list_of(held: HeldAccount, kind: str, trail: Trail, window: Window | None = None) -> CallTarget:
    account = held.account
    return CallTarget(Ref(held.platform, kind, account.locator or account.id), trail, window=window, account=account.id)
