"""Runs the extractors on an exchange. It touches no state, so recovery and rebuild can run it again."""

from contextlib import suppress
from itertools import islice, repeat

from msgspec.structs import replace

from socialcrawl.config.guard import PluginFault, checked
from socialcrawl.config.page_check import checked_link, checked_page
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.plugin.extractor import Extractor, Unreadable
from socialcrawl.plugin.importer import Importer, LeftOut
from socialcrawl.plugin.model import Account, Link, Mention, Page, Post
from socialcrawl.plugin.platform import Failure, RateLimited, Stopped, Temporary
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.remains import NOTHING
from socialcrawl.schema.rendering import POSTED
from socialcrawl.schema.target import Job, PageTarget
from socialcrawl.util import urls

MAX_OUTLINKS = 6000
MAX_LISTED = 100_000  # in a feed or sitemap
_HOP_RANKS = {"X": 0, "L": 1, "M": 2, "E": 2, POSTED: 2, "R": 3}
MAX_WAITS = 8  # rate limits in a row


def extract(plugins: Plugins, job: Job, exchange: Exchange, failure: Failure | None = None) -> Capture:
    capture = Capture(job, exchange, failure)
    if job.is_web and job.importer:
        return capture
    if job.is_web:
        _read_web(plugins, capture)
    elif job.is_segment:
        return segment_capture(job, exchange, _read_segment(plugins, job, exchange))
    else:
        _read_api(plugins, capture)
    if job.role != "own":  # only a job that holds a lease can be tried again
        return capture
    network = plugins.settings.network
    if isinstance(capture.failure, RateLimited):
        capture.retry = job.calls[0].waits < MAX_WAITS
    elif isinstance(capture.failure, Temporary):
        capture.retry = job.target.tries + 1 < network.tries
        if capture.retry:
            backoff = min(network.retry_delay * 2 ** min(job.target.tries, 20), plugins.settings.politeness.max_wait)
            capture.wait = max(capture.wait, backoff)
    return capture


def _read_web(plugins: Plugins, capture: Capture) -> None:
    exchange, target = capture.exchange, capture.job.target
    if exchange.may_pass:
        capture.failure = Temporary(exchange.problem)
    if exchange.status <= 0:
        return
    reply = exchange.reply()
    if exchange.status in (429, 503):
        capture.wait = reply.retry_after or 0
    if url := exchange.redirect:
        capture.links = [Link(url, "R", "Location:")]
    elif exchange.status < 300 and isinstance(target, PageTarget):
        _find_links(plugins, capture, reply)


def _find_links(plugins: Plugins, capture: Capture, reply: Reply) -> None:
    found: dict[str, Link] = {}
    reply.via, reply.guesses = capture.job.target.trail.via, plugins.settings.web.guess_urls

    def collect(extractor: Extractor) -> None:
        if not extractor.matches(reply):
            return
        capture.is_shell |= bool(extractor.is_login_shell(reply))
        capture.unread = capture.unread or reply.unreadable
        for given in islice(extractor.links(reply), 2 * MAX_LISTED):
            link = checked_link(given, reply.url)
            # A URL that is both linked and embedded must come along as an embed.
            if link and (link.url not in found or _HOP_RANKS[link.hop] > _HOP_RANKS[found[link.url].hop]):
                found[link.url] = link

    for extractor in plugins.extractors:
        try:
            extractor.call("links", collect, (Unreadable,))
        except Unreadable as error:
            capture.unread = str(error)[:300]
        except PluginFault as fault:
            capture.fault = str(fault)
    for link in capture.exchange.rendering.links if capture.exchange.rendering else ():
        if link.url not in found or _HOP_RANKS[link.hop] >= _HOP_RANKS[found[link.url].hop]:
            found[link.url] = link
    capture.links = list(found.values())
    if len(found) > MAX_OUTLINKS:
        listed = [link for link in capture.links if link.hop == "M"][:MAX_LISTED]
        others = sorted((link for link in capture.links if link.hop != "M"), key=lambda link: -_HOP_RANKS[link.hop])
        capture.links = listed + others[:MAX_OUTLINKS]
        if dropped := len(found) - len(capture.links):
            capture.exchange.notes.append(f"dol:{dropped}")  # Heritrix's "discarded outlinks"
            capture.unread = f"it has {len(found):,} links, of which {dropped:,} were not followed"


def prose_of(plugins: Plugins, reply: Reply) -> tuple[str, str]:
    """A page's text, and the language that it claims."""
    nothing = ("", "")

    def read(extractor: Extractor) -> tuple[str, str]:
        return checked(extractor.prose(reply), tuple[str, str]) if extractor.matches(reply) else nothing

    readers = (extractor.call_or(nothing, "prose", read, subject=reply.url) for extractor in plugins.extractors)
    return next((found for found in readers if found[0]), nothing)


def _read_api(plugins: Plugins, capture: Capture) -> None:
    exchange, job = capture.exchange, capture.job
    platform = plugins.platforms[job.target.platform]
    # A call that was sent may have been billed, unless the platform answered with an error.
    capture.cost = job.reserved if exchange.sent and exchange.status < 300 else 0
    if capture.failure:  # of the login
        if isinstance(capture.failure, RateLimited):
            capture.wait = min(60 * 2 ** job.calls[0].waits, plugins.settings.politeness.max_wait)
        return
    if exchange.status <= 0 or exchange.truncated:
        passing = exchange.may_pass or exchange.truncated
        capture.failure = (Temporary if passing else Failure)(exchange.problem)
        return
    reply = exchange.reply()
    resume_at = platform.resume_at(reply)
    try:
        capture.page = _page_of(plugins, job, exchange)
        capture.cost = money.micro(capture.page.cost)
        capture.links = outlinks(capture.page)
    except PluginFault as fault:
        capture.failure, capture.fault = fault, str(fault)
    except Failure as failure:
        capture.failure = failure
        if not isinstance(failure, Temporary):
            capture.cost = 0
    # The wait is measured on the server's clock, since ours may be wrong.
    wait = None if resume_at is None else resume_at - reply.date + 1
    if capture.failure and reply.retry_after is not None:
        wait = max(wait or 0, reply.retry_after)
    asked = wait or 0
    if isinstance(capture.failure, RateLimited):
        wait = 60 * 2 ** job.calls[0].waits if wait is None else max(wait, 2 ** job.calls[0].waits)
    if isinstance(capture.failure, Stopped):  # waiting would not help, and would hold up the next run
        wait = asked = 0
    pause = platform.endpoints[job.target.ref.kind].pause
    politeness = plugins.settings.politeness
    if platform.federated:  # often a volunteer's small server
        pause = max(pause, min(politeness.quick_delay, politeness.max_delay))
    capture.wait = max(asked, min(max(wait or 0, pause), politeness.max_wait))


def _page_of(plugins: Plugins, job: Job, exchange: Exchange) -> Page:
    """Raises a Failure."""
    if exchange.remains:
        return exchange.remains[0].joined(read_redacted(plugins, job, exchange.reply()))
    return completed(plugins.platforms[job.target.platform].parse(job.query, exchange.reply()))


def read_redacted(plugins: Plugins, job: Job, reply: Reply) -> Page:
    """What is left of a reply from which something was erased. That may no longer look like a page."""
    with suppress(Failure):
        if reply.body != NOTHING:
            return completed(plugins.platforms[job.target.platform].parse(job.query, reply))
    return Page()


def _read_segment(plugins: Plugins, job: Job, exchange: Exchange) -> list[list[Page]]:
    read: list[list[Page]] = [[] for _ in job.targets]
    for message, sender in zip(exchange.messages(), job.senders or repeat(0), strict=False):
        read[sender].append(read_message(plugins, job, message))
    return read


def read_message(plugins: Plugins, job: Job, message: bytes) -> Page:
    """One line of a segment. It is empty if it was erased."""
    if not message:
        return Page()
    try:
        if job.importer:
            return read_entry(plugins, job.importer, message)
        return plugins.platforms[job.target.platform].read_message(job.url, message)
    except LeftOut:
        return Page()
    except (PluginFault, ValueError) as error:
        return Page(problems=[str(error)])


def segment_capture(job: Job, exchange: Exchange, read: list[list[Page]]) -> Capture:
    """`read` has, for each of the job's targets, the pages of its messages."""
    capture = Capture(job, exchange, pages=[completed(_joined(pages)) for pages in read])
    if exchange.remains:
        capture.pages = [remains.joined(page) for remains, page in zip(exchange.remains, capture.pages, strict=True)]
    capture.cost = money.micro(sum(page.cost for page in capture.pages)) + job.surplus
    capture.links = [link for page in capture.pages for link in outlinks(page)]
    return capture


def read_entry(plugins: Plugins, importer: str, entry: bytes) -> Page:
    """One entry of an imported file. Raises LeftOut, ValueError or PluginFault."""

    def read(plugin: Importer) -> Page:
        page = plugin.read(entry)
        for post in (*page.posts, *page.context):
            post.needs = []
        own = Page(page.posts, page.context, page.accounts, problems=page.problems, deleted=page.deleted)
        return checked_page(replace(own, capped=page.capped), lambda ref: ref)

    return plugins.importer(importer).call("read", read, (LeftOut, ValueError))


def _joined(pages: list[Page]) -> Page:
    whole = Page()
    accounts: dict[str, Account] = {}
    for page in pages:
        whole.posts += page.posts
        whole.context += page.context
        whole.problems += page.problems
        whole.deleted += page.deleted
        whole.missing |= page.missing
        whole.withheld = max(whole.withheld, page.withheld)
        whole.cost += page.cost - sum(price for name, price in page.daily.items() if name in whole.daily)
        whole.daily |= page.daily
        accounts.update((str(account.id), account) for account in page.accounts)
    whole.accounts = list(accounts.values())
    return whole


def under_first_id(post: Post) -> Post:
    if post.edit_of and post.edit_of != post.id:
        post.id, post.locator, post.aliases = post.edit_of, post.id, [*post.aliases, post.id]
        post.edited_at = post.edited_at or post.created_at
    return post


def completed(page: Page) -> Page:
    """Give reposts the content of their originals, and an edit that has an id of its own the id of its post."""
    for post in (*page.posts, *page.context):
        under_first_id(post)
    originals = {
        name: post for post in (*page.posts, *page.context) if post.public for name in (post.id, *post.aliases)
    }
    for post in page.posts:
        if original := originals.get(post.repost_of):
            post.text, post.lang, post.quote_of = original.text, original.lang or post.lang, original.quote_of
            post.links, post.tags, post.media = original.links, original.tags, original.media or post.media
            post.warning, post.sensitive, post.repost_of = original.warning, original.sensitive, original.id
            if original.author or not post.repost_author:
                post.repost_author = Mention(original.author, original.author_id)
            author = [post.repost_author]
            post.mentions = [*author, *(mention for mention in original.mentions if mention not in author)]
    return page


def outlinks(page: Page) -> list[Link]:
    found = {}
    for post in (*page.posts, *page.context):
        if post.public:
            found.update({url: "L" for link in post.links for url in (link.short, link.url, link.final) if url})
            found.update({media.url: "E" for media in post.media})
    return [Link(url, hop, "post") for raw, hop in found.items() if (url := urls.clean(raw))]
