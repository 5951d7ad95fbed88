"""Many sites set a cookie and redirect back. A URL that redirected is asked for again once its cookies differ."""

from msgspec.structs import replace

from socialcrawl.frontier.cookies import CookieJar, checksum
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.schema.entry import Entry, Gap
from socialcrawl.schema.tables import ENTRIES

MAX_REDIRECTS = 20  # as in browsers
_MAX_REVISITS = 3  # of one URL
_MAX_WAITING = 500  # URLs that redirect to one that has yet to set its cookie


def after_redirect(frontier: Frontier, entry: Entry) -> None:
    changes = frontier.changes
    frontier.admit()  # what an earlier harvest made of the next URL may no longer hold
    jar = CookieJar(changes)

    def revisited(member: Entry | None) -> bool:
        if member is None or member.queue or member.revisits >= _MAX_REVISITS:
            return False
        if checksum(jar.header(member.target.key)) == member.cookies:
            return False
        member.revisits += 1
        frontier.enqueue(member, replace(member.target, tries=0))
        return True

    chain, end = _redirects_from(frontier, entry)
    is_loop = end is not None and any(end is member for member in chain)
    if is_loop:
        if not any(map(revisited, (*chain[1:], entry))):
            frontier.fail(entry, Gap("failed", "it redirects in a loop"), entry.status)
    elif len(chain) > 1:  # by way of a URL that another has been through
        revisited(entry)
    elif end and end.queue and end.target.trail.via != entry.target.key and len(end.also_from) < _MAX_WAITING:
        end.also_from = [*end.also_from, entry.target.key]
        changes.put(ENTRIES, end)
    for url in entry.also_from:
        if not revisited(changes.get(ENTRIES, url)) and end and end.queue and len(end.also_from) < _MAX_WAITING:
            end.also_from = [*end.also_from, url]
            changes.put(ENTRIES, end)


def _redirects_from(frontier: Frontier, entry: Entry) -> tuple[list[Entry], Entry | None]:
    """The redirects that have been fetched, and where the last one leads."""
    chain = [entry]
    while (end := frontier.changes.get(ENTRIES, chain[-1].leads_to)) and len(chain) <= MAX_REDIRECTS:
        if end.queue or not 300 <= end.status < 400 or any(end is member for member in chain):
            break
        chain.append(end)
    return chain, end
