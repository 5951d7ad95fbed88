"""Takes in a web capture: its outcome, and the links that are followed from it."""

from msgspec.structs import replace

from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.extract import prose_of
from socialcrawl.catalog.redirects import MAX_REDIRECTS, after_redirect
from socialcrawl.collection.erased import URL as ERASED_URL
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import hosts, robots
from socialcrawl.frontier.cookies import CookieJar
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Link
from socialcrawl.plugin.rule import Verdict, WebPage
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Entry, Gap
from socialcrawl.schema.exchange import Exchange, Status
from socialcrawl.schema.rendering import POSTED
from socialcrawl.schema.tables import ROBOTS
from socialcrawl.schema.tally import decision
from socialcrawl.schema.target import PageTarget, RobotsTarget, WebTarget
from socialcrawl.util import urls


def judge_page(plugins: Plugins, capture: Capture) -> None:
    """Decide whether a linked page is stored. Redirects and errors always are."""
    target = capture.job.target
    if not (isinstance(target, PageTarget) and target.judged and 0 < capture.exchange.status < 300):
        return
    if any(link.hop == "R" for link in capture.links):  # shorteners also redirect from within a page
        return
    reply = capture.exchange.reply()

    def prose() -> tuple[str, str]:
        if (rendering := capture.exchange.rendering) and rendering.cause and not rendering.minor:
            return "", ""  # it has yet to show its own words
        text, claimed = prose_of(plugins, reply)
        return capture.exchange.prose or text, claimed

    capture.verdict = plugins.rules.page(WebPage(reply, prose))


def take_web(frontier: Frontier, discovery: Discovery, capture: Capture) -> None:
    target, exchange = capture.job.target, capture.exchange
    assert isinstance(target, WebTarget)
    entry, is_page = frontier.entry(target), isinstance(target, PageTarget)
    if entry.captured and capture.record:
        entry.whole = entry.whole or entry.record
    entry.record, entry.cookies = capture.record or entry.record, capture.job.cookies
    entry.way = exchange.rendering.way if exchange.rendering else None
    CookieJar(frontier.changes).take(exchange)
    queue = frontier.queue(urls.host(target.url))
    queue.fetched += is_page and not capture.retry
    frontier.halt_if_too_long(queue, capture.wait)
    if capture.refusal and isinstance(target, PageTarget):
        frontier.reject(entry, capture.refusal)
    elif capture.retry:
        if entry.queue:
            frontier.enqueue(entry, replace(entry.target, tries=target.tries + 1))
    elif isinstance(target, RobotsTarget) and target.probe:
        frontier.finish(entry, exchange.status)
    elif isinstance(target, RobotsTarget):
        _take_robots(frontier, entry, target, capture)
    elif capture.outage:
        frontier.leave(entry, Gap("network", exchange.problem), exchange.status)
    elif capture.verdict and not capture.verdict.accepted:
        # If it is no longer to be judged, a seed has since linked to it, and it stays in line.
        if isinstance(entry.target, PageTarget) and entry.target.judged:
            entry.unfollowed = True
            frontier.refuse(entry, capture.verdict, Status.OUT_OF_SCOPE)
    else:
        entry.verdict, entry.gaps, entry.status = capture.verdict, [], int(exchange.status)
        follow_links(frontier, discovery, entry, capture.links)
        _conclude(frontier, entry, capture)
        if 300 <= exchange.status < 400 and entry.leads_to:
            after_redirect(frontier, entry)
        entry.also_from = []
    if capture.verdict:
        frontier.changes.tally[decision("page", capture.verdict)] += 1
    frontier.changes.tally["urls"] += capture.record is not None and is_page and not capture.retry
    frontier.changes.tally["bytes"] += exchange.body.size


def take_file(frontier: Frontier, capture: Capture) -> None:
    """A medium that an import has brought."""
    entry = frontier.entry(capture.job.target)
    entry.record, entry.gaps, entry.leads_to, entry.instead = capture.record, [], "", ""
    frontier.succeed(entry, 200, "imported from a file")
    frontier.changes.tally["urls"] += 1


def _conclude(frontier: Frontier, entry: Entry, capture: Capture) -> None:
    exchange, status = capture.exchange, capture.exchange.status
    if capture.fault:
        entry.gaps.append(Gap("plugin", capture.fault))
    entry.instead = _in_place_of_medium(exchange) if 200 <= status < 300 and not entry.leads_to else ""
    if exchange.truncated:
        # Asking again for what met one of our own limits would only meet it again.
        frontier.fail(entry, Gap("truncated", exchange.problem, on_request=not exchange.may_pass), status)
    elif 400 <= status < 500 and entry.target.is_seed and not capture.failure:
        frontier.fail(entry, Gap("unavailable", exchange.problem), status)
    elif status <= 0 or status >= 400 or capture.failure:
        frontier.fail(entry, hosts.gap_for(status, exchange.problem), status)
    elif capture.is_shell:
        frontier.fail(entry, Gap("shell", "the site shows it only to a browser, or after a login"), status)
    elif status == 206 and not exchange.headers.get("content-range", "").endswith(f"/{exchange.body.size}"):
        frontier.fail(entry, Gap("failed", "the server sent only a part of it"), status)
    elif entry.instead and entry.target.trail.is_posts_file:
        frontier.fail(entry, entry.no_medium, status)
    elif status >= 300 and not entry.leads_to:
        nowhere = f"HTTP {status} leads to no web address"
        too_many = entry.target.trail.redirects >= MAX_REDIRECTS
        frontier.fail(entry, Gap("failed", f"more than {MAX_REDIRECTS} redirects" if too_many else nowhere), status)
    else:
        if (rendering := exchange.rendering) and rendering.cause and not entry.leads_to:
            entry.gaps.append(Gap(rendering.cause, rendering.detail, minor=rendering.minor))
        if capture.unread:
            entry.gaps.append(Gap("unread", capture.unread, on_request=True))
        if entry.instead and entry.for_medium:  # it is good enough as a page
            entry.gaps.append(entry.no_medium)
        frontier.succeed(entry, status)


def _in_place_of_medium(exchange: Exchange) -> str:
    if not exchange.body.size:
        return "nothing"
    return "a web page" if exchange.headers.get("content-type", "").lower().startswith("text/html") else ""


def follow_links(frontier: Frontier, discovery: Discovery, entry: Entry, links: list[Link]) -> None:
    """By the best way to the page that is known now, which may be better than the one it was fetched by."""
    target, settings = entry.target, frontier.plugins.settings
    assert isinstance(target, PageTarget)
    url, trail, hops = target.url, target.trail, target.trail.hops
    embed = PageTarget("", trail.step("E", url))
    link = PageTarget("", trail.step("L", url), left=target.left - 1, judged=target.judged)
    # The links in a site's own frames are the page's links.
    frame = embed if target.judged else replace(embed, left=target.left)
    # Embeds stop some way down: a frame can hold a frame for ever.
    embeds = hops[len(hops.rstrip("ERIX")) :].count("E") < settings.web.embed_hops
    # As in Heritrix, a guess leads to no further guesses.
    guesses = embeds and settings.web.guess_urls and "X" not in hops[-2:]
    guess = PageTarget("", trail.step("X", url), guessed=True)
    site, included = urls.site(url), frontier.plugins.included
    here = urls.origin(url) + "/"
    unfollowed, entry.leads_to, followed, own_embeds = False, "", [], []
    for found in links:
        if found.hop == "L":
            if found.url.startswith(here) or urls.site(found.url) == site or included.match(found.url):
                if target.left and not (found.nofollow and robots.obeys(settings.politeness, urls.host(url))):
                    followed.append(found.url)
                unfollowed = True
            else:
                discovery.not_followed(found.url)
        elif found.hop == "E":
            if not embeds:
                discovery.too_deep(replace(embed, url=found.url))
            elif found.url.startswith(here):
                own_embeds.append(found.url)
            else:
                discovery.url(embed, found.url)
        elif found.hop == "X":
            if guesses:
                discovery.url(guess, found.url)
        elif found.hop == "M":
            if not trail.post and not hops.strip("RM") and hops.count("M") < 4:
                once = found.context != "sitemap" and not settings.web.recapture
                discovery.url(PageTarget("", trail.step("M", url), left=target.left, once=once), found.url)
            else:
                unfollowed = True
        elif found.hop == POSTED:  # the browser has sent it
            continue
        elif trail.redirects < MAX_REDIRECTS:
            discovery.url(replace(target, trail=trail.step("R", url), tries=0, redirected=True), found.url)
            onward = ERASED_URL if frontier.withdrawals.erased.has_url(found.url) else found.url
            unfollowed, entry.leads_to = True, entry.leads_to or onward
            if entry.claim:
                claimed = PageTarget("", entry.claim.step("R", url), judged=target.judged, redirected=True)
                discovery.url(claimed, found.url)
        elif entry.status < 300:
            entry.gaps = [Gap("failed", f"more than {MAX_REDIRECTS} redirects")]
    discovery.links(frame, own_embeds)
    discovery.links(link, followed)
    entry.unfollowed = unfollowed or bool(own_embeds)


def _take_robots(frontier: Frontier, entry: Entry, target: RobotsTarget, capture: Capture) -> None:
    exchange, redirects = capture.exchange, target.trail.redirects
    if url := robots.onward(frontier.plugins, exchange, redirects):
        frontier.enqueue(entry, replace(target, url=url, trail=target.trail.step("R", target.url), tries=0))
        return
    rules = robots.read(target.origin, frontier.changes.harvest_id, exchange, redirects)
    rules.outage = capture.outage
    if refusal := capture.refusal:
        rules.refusal = Verdict(False, f"{refusal.evidence} for robots.txt", refusal.rule)
    frontier.changes.put(ROBOTS, rules)
    frontier.finish(entry, rules.status or exchange.status, rules.cause)
    queue = frontier.queue(urls.host(target.origin + "/"))
    queue.not_before = max(queue.not_before, exchange.ended + robots.crawl_delay(rules.text, frontier.plugins.settings))
