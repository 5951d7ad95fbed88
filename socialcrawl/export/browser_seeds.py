"""What only a logged-in browser can get, as a seed file for Browsertrix Crawler."""

from typing import IO

from socialcrawl.collection.subjects import handle_key
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.frontier.frontier import url_verdict
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.gaps import Missing
from socialcrawl.reports.seeds import SeedOutcome, seed_outcomes
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.rendering import NO_BROWSER, NOT_RENDERED
from socialcrawl.schema.tables import SEEDS
from socialcrawl.schema.target import WEB
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import urls


def _is_withdrawn(selector: Selector, outcome: SeedOutcome) -> bool:
    ref, withdrawals = outcome.seed.ref, selector.opened.withdrawals
    account = outcome.account.key if outcome.account else handle_key(ref.platform, ref.value)
    return account in withdrawals or PostKey(ref.platform, ref.value) in withdrawals


def write_browser_seeds(selector: Selector, out: IO[bytes]) -> None:
    """Seeds come first, and then the links of posts. Each is the URL that was wanted, not the login page's."""
    opened, by_posts = selector.opened, selector.selection.chooses_by_posts
    posts = {held.post.url for held in selector.posts()}
    del selector.counts["posts"]

    def needs_login(url: str) -> bool:
        return any(urls.within(urls.host(url), host) for host in opened.plugins.login_hosts)

    def page_to_get(outcome: SeedOutcome) -> str:
        ref, state = outcome.seed.ref, outcome.state
        if ref.platform == WEB:
            return ref.value if state == "shell only" or (state != "harvested" and needs_login(ref.value)) else ""
        platform = opened.plugins.platforms.get(ref.platform)
        url = platform.web_url(ref) if platform and state in ("failed", "not harvested") else ""
        return url if url and needs_login(url) and not _is_withdrawn(selector, outcome) else ""

    outcomes = () if by_posts else seed_outcomes(opened.store)
    wanted = [url for each in outcomes if selector.takes_seed(each.seed.ref) and (url := page_to_get(each))]
    seeds = {str(seed.ref): seed.ref for seed in opened.store.scan(SEEDS)}
    latest = latest_harvest(opened.store)
    for gap in Missing(opened, latest) if latest else ():
        if (
            gap.kind != "link"
            or gap.minor
            or not (gap.cause in ("shell", NO_BROWSER, NOT_RENDERED) or needs_login(gap.subject))
        ):
            continue
        seed = seeds.get(gap.seed) or Ref(WEB, "page", gap.seed)
        if gap.post in posts if gap.post or by_posts else selector.takes_seed(seed):
            wanted.append(gap.subject)
    for url in dict.fromkeys(wanted):
        if url_verdict(opened.plugins, opened.withdrawals, url, "").accepted:
            selector.counts["URLs"] += 1
            out.write(f"{url}\n".encode())


class BrowserSeeds(CatalogExporter):
    name = "browsertrix"
    ending = "txt"
    writer = write_browser_seeds
