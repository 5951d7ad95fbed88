"""The page that a browser gets for a seed that has #! in its URL, since it never sends what follows the #."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from socialcrawl.collection.subjects import Subject, marker, subjects_of
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import SEEDS, HeldAccount, HeldPost
from socialcrawl.schema.target import WEB
from socialcrawl.store import Store
from socialcrawl.util import urls
from socialcrawl.views.site import Site


class Sign(NamedTuple):
    fragment: str
    url: str
    of: str  # markers
    date: str  # of the view. pywb goes on at the date of the signpost, so that must be written again with it


def _subjects(named: HeldPost | HeldAccount | None) -> list[Subject]:
    if isinstance(named, HeldPost):
        return subjects_of(named.platform, named.post)
    return [named.key] if named else []


def _routed_links(store: Store) -> Iterator[tuple[Ref, str]]:
    seeds = (seed for seed in store.scan(SEEDS) if seed.ref.platform != WEB)
    return ((seed.ref, link) for seed in seeds for link in seed.links if "#!" in link)


def _signpost_url(link: str) -> str:
    return f"https://{urls.site(link.partition('#!')[0])}/"


def signpost_urls(store: Store) -> set[str]:
    return {_signpost_url(link) for _, link in _routed_links(store)}


def write_signposts(site: Site) -> None:
    signs: dict[str, list[Sign]] = defaultdict(list)
    spellings: dict[str, set[str]] = defaultdict(set)
    for ref, link in _routed_links(site.opened.store):
        page, _, rest = link.partition("#!")
        if not site.is_free(page):
            continue
        url, named = site.addresses.of_ref(ref)
        subjects, on_page = _subjects(named), signs[_signpost_url(link)]
        if (
            url
            and (view := site.writer.get(url))
            and view.original
            and not any(subject in site.opened.withdrawals for subject in subjects)
        ):
            on_page.append(Sign(f"!{rest}", url, " ".join(map(marker, subjects)), view.original.date))
            spellings[_signpost_url(link)].add(page)
    for page, found in signs.items():
        if (found or site.has(page)) and site.is_free(page):
            site.put(page, "signpost.html", sorted(spellings[page]), title=urls.host(page), signs=sorted(set(found)))
