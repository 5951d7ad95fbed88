"""Which URLs a domain crawl is given, in Heritrix's journal format."""

from socialcrawl.config.plugins import Plugins
from socialcrawl.schema.crawl_log import hop_path, token
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.target import PageTarget, Target
from socialcrawl.util import urls


def is_platform_url(plugins: Plugins, url: str) -> bool:
    host = urls.host(url)
    if any(
        urls.within(host, own)
        for platform in plugins.platforms.values()
        for own in (*platform.hosts, *platform.quick_hosts)
    ):
        return True
    try:
        ref = plugins.recognise(url)
    except ValueError:
        return True
    if ref is None:
        return False
    platform = plugins.platforms[ref.platform]
    return not (platform.federated or platform.links_are_pages)  # what was captured as a web page is one


def is_for_heritrix(plugins: Plugins, entry: Entry) -> bool:
    """A discovered page that is in scope. Heritrix finds embeds itself, and tests no scope on these."""
    target = entry.target
    if not isinstance(target, PageTarget) or entry.queue or entry.refused or not entry.status:
        return False
    if not target.trail.hops or target.trail.hops.rstrip("R").endswith(("E", "X")):
        return False
    # A redirect may lead out of scope, and Heritrix would follow it; the page at its end is listed by itself.
    if entry.leads_to or (target.judged and entry.verdict is None) or entry.status == Status.BLOCKED:
        return False
    return plugins.rules.url(target.url, target.trail.hops).accepted and not is_platform_url(plugins, target.url)


def schedule_line(target: Target) -> str:
    return f"F+ {target.ref} {hop_path(target.trail.hops)} {token(target.trail.via)}".removesuffix(" -") + "\n"
