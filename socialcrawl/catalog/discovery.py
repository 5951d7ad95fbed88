"""ApiScheduler seeds, links and accounts into targets."""

from msgspec.structs import replace

from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.frontier.frontier import Frontier, score
from socialcrawl.plugin.model import Account, Mention, Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, URL_ALIASES, HeldAccount, HeldPost, Seed, UrlAlias
from socialcrawl.schema.target import WEB, Target
from socialcrawl.store.lookup import bound_account, post_by_name
from socialcrawl.util import urls
from socialcrawl.util.languages import language_code

_UNSEEN = -1 << 40
WITHDRAWN = Verdict(False, "it has been withdrawn", "withdrawals")
OPTED_OUT = Verdict(False, "the account has opted out; discover.opted_out=true follows it all the same", "consent")
PROTECTED = Verdict(False, "the account is protected", "consent")


class Discovery:
    def __init__(self, frontier: Frontier, seen: dict[str, int], withdrawals: Withdrawals) -> None:
        self.withdrawals = withdrawals
        self._frontier = frontier
        self._changes = frontier.changes
        self._plugins = frontier.plugins
        self._settings = frontier.plugins.settings
        self._committed = seen
        self.seen: dict[str, int] = {}  # joins the caller's once the commit holds

    def seed(self, seed: Seed, tag: str = "", window: tuple[float, float] | None = None) -> None:
        """A stream fills a gap by giving its own seed's `tag` and the time that it missed."""
        ref, tag = seed.ref, tag or str(seed.ref)
        if ref.platform == WEB:
            judged = self._settings.scope.judge_seeds and self._plugins.rules.judges_pages
            self.page(Target(WEB, "page", ref.value, tag, left=self._settings.web.hops, judged=judged))
            return
        platform = self._plugins.platforms[ref.platform]
        target = Target(ref.platform, ref.kind, ref.value, tag, "I", platform.web_url(ref), link=seed.link)
        target.window = window
        if self._settings.scope.in_query and platform.endpoints[ref.kind].filters:
            target.languages = tuple(map(language_code, self._settings.scope.lang))
        if not platform.endpoints[ref.kind].of_account:
            self._frontier.offer(target)
            return
        lookup = replace(target, kind="account", then=ref.kind)
        if held := bound_account(self._changes, lookup.key):
            self.found(lookup, held, 0)
        else:
            self._frontier.offer(lookup)

    def found(self, lookup: Target, held: HeldAccount, votes: int) -> str:
        """Queue the list that a lookup was for. Gives its key."""
        target = self._list(lookup, lookup.then, held.account)
        if lookup.is_seed and lookup.then == "timeline" and not self._objection(lookup, held.account):
            if not held.seed:
                held.seed = lookup.seed
                self._changes.put(ACCOUNTS, held)
                self._frontier.promoted.append(target)
            if (
                self._settings.discover.followers
                and not lookup.window
                and "followers" in self._plugins.platforms[held.platform].endpoints
            ):
                self._frontier.offer(replace(self._list(lookup, "followers", held.account), hops="II"))
        self._offer_list(lookup, lookup.then, held.account, votes)
        return target.key

    @staticmethod
    def _list(way: Target, kind: str, account: Account) -> Target:
        return Target(
            way.platform,
            kind,
            account.locator,
            way.seed,
            way.hops,
            way.via,
            way.post,
            way.depth,
            account=account.id,
            window=way.window,
        )

    def _objection(self, way: Target, account: Account) -> Verdict | None:
        """Only an account that the curator named is harvested against its own wish."""
        if f"{way.platform} {account.id}" in self.withdrawals.accounts:
            return WITHDRAWN
        if not (way.depth or way.listed):
            return None
        if account.opted_out and not self._settings.discover.opted_out:
            return OPTED_OUT
        return PROTECTED if account.protected else None

    def _offer_list(self, way: Target, kind: str, account: Account, votes: int) -> None:
        target = self._list(way, kind, account)
        if objection := self._objection(way, account):
            self._refuse(target, objection, "account")
        else:
            self._frontier.offer(target, votes)

    def listed(self, way: Target, ref: Ref) -> None:
        """Queue something that an API page lists."""
        if self._plugins.endpoint(ref.platform, ref.kind).of_account:
            lookup = replace(way, kind="account", value=ref.value, then=ref.kind, listed=True)
            if held := self._changes.get(ACCOUNTS, f"{ref.platform} {ref.value}"):
                self.found(lookup, held, 0)
            else:
                self._frontier.offer(lookup)
        elif ref.kind != "post" or not post_by_name(self._changes, f"{ref.platform} {ref.value}"):
            self._frontier.offer(replace(way, kind=ref.kind, value=ref.value))

    def account(self, way: Target, mention: Mention) -> None:
        """Discover an account. `way` holds the platform and the trail, with the new depth."""
        platform = self._plugins.platforms[way.platform]
        discover = self._settings.discover
        if way.depth > discover.hops or not discover.posts or "timeline" not in platform.endpoints:
            return
        if f"{way.platform} {mention.id}" in self.withdrawals.accounts:
            return
        held = self._changes.get(ACCOUNTS, f"{way.platform} {mention.id}") if mention.id else None
        if held and held.account.locator:
            self._offer_list(way, "timeline", held.account, 1)
        elif mention.id and not platform.has_opt_out:
            self._frontier.offer(replace(way, kind="timeline", value=mention.id, account=mention.id), 1)
        elif value := mention.id or mention.handle.lower():
            self._frontier.offer(replace(way, kind="account", value=value, then="timeline"), 1)

    def post(self, held: HeldPost) -> None:
        """Queue what an in-scope post leads to, and the same for a post that it quotes or reposts."""
        if self.withdrawals.hides(held):
            return
        post, platform = held.post, self._plugins.platforms[held.platform]
        way = Target(held.platform, "", "", held.seed, held.hops + "I", held.via, held.key, held.depth)
        further = replace(way, depth=held.depth + 1)
        referenced = [self._changes.get(POSTS, f"{held.platform} {id}") for id in (post.repost_of, post.quote_of) if id]
        accounts: dict[str, Mention] = {}
        for part in (
            held,
            *(other for other in referenced if other and other.accepted and not self.withdrawals.hides(other)),
        ):
            author = self._changes.get(ACCOUNTS, part.author_key)
            self._content(way, part, author, trusted=part is held and bool(author and author.seed))
            for mention in (Mention(part.post.author, part.post.author_id), *part.post.mentions):
                accounts.setdefault(mention.id or mention.handle, mention)
            for ref in part.post.needs:
                self._frontier.offer(replace(way, kind=ref.kind, value=ref.value))
        if held.source.startswith(f"{held.platform} timeline "):
            accounts.pop(post.author_id, None)
        for mention in accounts.values():
            self.account(further, mention)
        threads, endpoint = self._settings.discover.threads, platform.endpoints.get("thread")
        if post.thread and endpoint and (threads == "always" or (threads == "free" and not endpoint.price)):
            self._frontier.offer(replace(way, kind="thread", value=post.thread))

    def _content(self, way: Target, held: HeldPost, author: HeldAccount | None, trusted: bool) -> None:
        hops = way.hops[:-1]
        embed = Target(
            WEB, "page", "", way.seed, hops + "E", way.via, way.post, way.depth, once=not self._settings.web.recapture
        )
        for raw in (*(media.url for media in held.post.media), author.account.avatar if author else ""):
            if url := raw and urls.clean(raw):
                self.url(embed, url)
        judged = self._plugins.rules.judges_pages and not (trusted and not self._settings.scope.judge_seeds)
        for link in held.post.links:
            step = replace(embed, hops=hops + "L", left=self._settings.web.hops, judged=judged)
            # Each form is queued, so that a dead or forbidden shortener never costs the page.
            for url in dict.fromkeys(filter(None, map(urls.clean, (link.short, link.url, link.final)))):
                self.url(step, url)
                step = replace(step, hops=step.hops + "R", via=url.partition("#")[0])

    def url(self, way: Target, url: str) -> None:
        """Queue a clean URL. `way` holds everything else about the target."""
        merit = score(way.reach, way.hops)
        if merit <= self._committed.get(url, _UNSEEN) or merit <= self.seen.get(url, _UNSEEN):
            return
        self.seen[url] = merit
        target = replace(way, value=url)
        ref = self._platform_ref(target)
        if ref is None:
            self.page(target)
        elif self._in_scope(target):
            self._stand_in(target, ref)

    def page(self, target: Target, again: bool = False) -> None:
        """Queue a web page. `again` forgets what this or an earlier harvest made of it."""
        url = target.value
        if again:
            entry = self._frontier.reopened(self._frontier.entry(target))
            entry.harvest = ""
            self._changes.put(ENTRIES, entry)
        if "#!" in url:
            target = replace(target, value=url.partition("#")[0])
            self.url(replace(target, hops=target.hops + "I", via=target.value), urls.escaped_fragment(url))
        if self._in_scope(target):
            self._frontier.offer(target)

    def _in_scope(self, target: Target) -> bool:
        withdrawn = target.value in self.withdrawals.urls
        verdict = WITHDRAWN if withdrawn else self._plugins.rules.url(target.value, target.hops)
        if not verdict.accepted:
            self._refuse(target, verdict, "url")
        return verdict.accepted

    def _refuse(self, target: Target, verdict: Verdict, what: str) -> None:
        entry = self._changes.get(ENTRIES, target.key)
        if entry and entry.harvest == self._changes.harvest_id:
            return
        entry = self._frontier.reopened(entry) if entry else self._frontier.entry(target)
        entry.target = target
        self._frontier.refuse(entry, verdict, Status.OUT_OF_SCOPE)
        self._changes.tally[f"{what} rejected {verdict.rule}"] += 1
        if target.platform == WEB:
            self._frontier.log_unfetched(entry, f"rule:{verdict.rule}")

    def note_url_alias(self, url: str) -> Ref | None:
        """Remember a platform's URL as it was written, so that a view can be found under it."""
        try:
            ref = self._plugins.recognise(url)
        except ValueError:
            return None
        if ref and "#" not in url and not self._changes.get(URL_ALIASES, url):
            self._changes.put(URL_ALIASES, UrlAlias(url, ref, self._changes.harvest_id))
        return ref

    def passing(self, url: str) -> None:
        """A link that is not followed."""
        if url not in self._committed and url not in self.seen:
            self.seen[url] = _UNSEEN
            self.note_url_alias(url)

    def _platform_ref(self, target: Target) -> Ref | None:
        """What a URL is on a platform that can be asked. Any other URL is a web page."""
        ref = self.note_url_alias(target.value)
        if ref is None or self._plugins.platforms[ref.platform].missing_credentials(ref.kind, ref.value):
            return None
        # Countless sites have /@name and /tags/word. Only a post's link to an account or a post is worth a question.
        if self._plugins.platforms[ref.platform].federated:
            in_post = target.post and target.hops.rstrip("R").endswith("IL")
            return ref if in_post and ref.kind in ("timeline", "post") else None
        return ref

    def _stand_in(self, page: Target, ref: Ref) -> None:
        """Ask the API in place of fetching a script shell, which would also hide the view at that URL."""
        way = Target(ref.platform, ref.kind, ref.value, page.seed, page.hops + "I", page.via, page.post, page.depth + 1)
        way.link, way.judged = page.value, page.judged
        platform = self._plugins.platforms[ref.platform]
        if platform.endpoints[ref.kind].of_account:
            way = replace(way, kind="account", then="timeline")
        entry = self._frontier.entry(page)
        if not entry.queue:
            entry.leads_to = way.key
            self._frontier.finish(entry, 0, f"not fetched as a page: it is {ref}")
        post = f"{ref.platform} {ref.value}"
        if ref.kind == "post" and post_by_name(self._changes, post):
            return
        if way.depth <= self._settings.discover.hops and (way.then or ref.kind == "post"):
            self._frontier.offer(way, 1)
        elif platform.federated:  # it may only look like the platform, and only its server can say
            self._frontier.offer(replace(way, then="", kind="account" if way.then else way.kind))

    def as_page(self, target: Target) -> str:
        """Crawl the URL that an API target stood in for. Gives its key."""
        page = Target(WEB, "page", target.link, target.seed, target.hops[:-1], target.via, target.post)
        page.depth, page.left, page.judged = max(0, target.depth - 1), self._settings.web.hops, target.judged
        entry = self._frontier.entry(page)
        if not entry.queue and not (entry.status and entry.harvest == self._changes.harvest_id):
            entry.leads_to = ""
            self._frontier.enqueue(entry, page)
        return page.key
