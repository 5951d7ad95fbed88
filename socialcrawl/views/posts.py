"""The view of each post: its conversation, where it came from, and its versions."""

from collections.abc import Iterable, Sequence
from itertools import count, islice
from typing import NamedTuple

from markupsafe import Markup

from socialcrawl.catalog.addresses import THREAD, VERSION, below_post, page_url, post_url
from socialcrawl.catalog.filing import Filer
from socialcrawl.catalog.post_writer import read_filing
from socialcrawl.catalog.versions import as_of, post_versions
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import HeldPost, alias_group
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util.batches import batched
from socialcrawl.views.cards import Made, Stored, markers_of, with_count
from socialcrawl.views.conversations import Conversations, Reply
from socialcrawl.views.evidence import Edition, editions
from socialcrawl.views.site import Site

ABOVE, BELOW = 10, 30  # posts that the view of a reply shows
PAGE = 100  # replies, in the view of a whole conversation
_INDENTS = 5


class Branch(NamedTuple):
    html: Markup
    indent: int
    answers: Made | None  # set where the indent does not tell
    is_orphan: bool


def _refs(held: HeldPost) -> list[Ref]:
    return [Ref(name.platform, "post", name.id) for name in held.names]


def _title(held: HeldPost) -> str:
    return f"Post by @{held.post.author or held.post.author_id} on {held.platform.title()}"


class PostViews:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._cards = site.cards
        self._conversations = Conversations(site.database)

    def write(self, ids: Sequence[int]) -> None:
        site = self._site
        batch = [each for each in self._cards.stored(ids) if post_url(each.held)]
        site.writer.expect(post_url(each.held) for each in batch)
        made = self._cards.made([each.id for each in batch], batch)
        keys = [card.key for card in made.values()]
        answered = {key for (key,) in site.database.among("SELECT DISTINCT above FROM posts WHERE above IN {}", keys)}
        spellings = site.spellings(ref for each in batch for ref in _refs(each.held))
        for stored in batch:
            held = stored.held
            if self._stands_at_its_original(held):
                continue
            if site.opened.views(held):
                seen = (url for ref in _refs(held) for url in spellings.get(alias_group(ref), ()))
                self._post(stored, made[stored.id], made[stored.id].key in answered, seen)
            elif site.has(post_url(held)):
                self._blank(held)

    def _stands_at_its_original(self, held: HeldPost) -> bool:
        """Some platforms give a repost no page of its own."""
        name = held.post.repost_of
        original = name and post_by_name(self._site.opened.store, PostKey(held.platform, name))
        return bool(original and original.post.url == held.post.url)

    def _blank(self, held: HeldPost) -> None:
        site, url = self._site, post_url(held)
        for address in {url, *(each.url for each in editions(held, post_versions(site.opened.store, held)))}:
            if site.has(address):
                site.put_note(address, "Not shown", self._cards.why_not_shown(held), of=markers_of(held))
        self._blank_pages(held, 2)

    def _blank_pages(self, held: HeldPost, first: int) -> None:
        """A conversation that shrank must not leave its old last pages standing."""
        url = post_url(held)
        for number in count(first):
            if not self._site.has(page := below_post(url, THREAD, number)):
                return
            self._site.put_note(page, "Replies", "The conversation no longer reaches this page.", url, markers_of(held))

    def _post(self, stored: Stored, made: Made, is_answered: bool, spellings: Iterable[str]) -> None:
        site, held, url = self._site, stored.held, made.url
        top = self._conversations.top_above(made.key, stored.above) if stored.above else None
        whole = self._cards.made([top.id])[top.id].url if top else ""
        above, is_cut_above = self._above(stored)
        replies = self._conversations.replies(stored.id, made.key) if is_answered else iter(())
        pages = [list(islice(replies, BELOW + 1))] if top else list(batched(replies, PAGE)) or [[]]
        addresses = [url, *(below_post(url, THREAD, number + 1) for number in range(1, len(pages)))]
        versions = editions(held, post_versions(site.opened.store, held))
        own = next(each for each in versions if each.version.number == held.version)
        aliases = [] if held.post.relay else site.aliases(held.platform, url, spellings)
        for earlier in () if held.post.relay else versions:  # an edit may have a URL of its own
            if (old := page_url(earlier.version.post.url)) not in ("", url):
                aliases += site.aliases(held.platform, old, [old])
        # Until the post is edited, the address that is cited leads to its own view.
        if held.is_edited:
            site.writer.drop_aliases(url, f"{VERSION}=")
        else:
            aliases.append(own.url)
        site.put(
            url, "thread.html", aliases, title=_title(held), held=held, card=Markup(made.html), above=above,
            is_cut_above=is_cut_above, whole=whole, editions=versions, cited=own, latest="",
            below=self._branches(pages[0][:BELOW] if top else pages[0], stored.id),
            is_cut_below=bool(top) and len(pages[0]) > BELOW, pages=addresses, page=1,
        )  # fmt: skip
        for number, part in enumerate(pages[1:], 2):
            site.put(
                addresses[number - 1], "replies.html", title=f"Replies to a post by @{made.handle}", of=markers_of(held),
                below=self._branches(part, 0), pages=addresses, page=number,
            )  # fmt: skip
        if is_answered:
            self._blank_pages(held, len(pages) + 1)
        for version in {each.url: each for each in versions}.values() if held.is_edited else ():
            self._version(held, versions, version)

    def _above(self, stored: Stored) -> tuple[list[Markup], bool]:
        """The cards, and whether more lie above them."""
        if not stored.held.post.reply_to:
            return [], False
        found = list(islice(self._conversations.ancestors(str(stored.held.key), stored.above), ABOVE + 1))
        ids = [member.id for member in found[:ABOVE]]
        made, orphans, hole = self._cards.made(ids), self._orphans(ids), self._cards.note(self._cards.not_held)
        cards = [hole] if stored.filing.is_orphan else []
        for id in filter(made.__contains__, ids):
            cards += [Markup(made[id].html), hole] if id in orphans else [Markup(made[id].html)]
        return cards[::-1], len(found) > ABOVE

    def _orphans(self, ids: list[int]) -> set[int]:
        rows = self._site.database.among("SELECT id, filing FROM posts WHERE id IN {} AND shown", ids)
        return {id for id, filing in rows if read_filing(filing).is_orphan}

    def _branches(self, replies: list[Reply], previous: int) -> list[Branch]:
        if not replies:
            return []
        ids = [reply.member.id for reply in replies]
        made, orphans = self._cards.made(list({*ids, *(reply.parent for reply in replies)})), self._orphans(ids)
        counts = self._cards.reply_counts(reply.member.key for reply in replies)
        branches = []
        for member, depth, parent in (reply for reply in replies if reply.member.id in made):
            is_plain = not depth or parent == previous or member.id in orphans
            html = with_count(made[member.id], counts.get(member.key, 0))
            branches.append(
                Branch(html, min(depth, _INDENTS), None if is_plain else made.get(parent), member.id in orphans)
            )
            previous = member.id
        return branches

    def _version(self, held: HeldPost, versions: list[Edition], cited: Edition) -> None:
        then = as_of(held, cited.version)
        card = self._cards.card(then, Filer(self._site.opened, [then]).file(then).filing)
        self._site.put(
            cited.url, "thread.html", title=f"{_title(held)}, version {cited.number}", held=held,
            card=self._cards.html(card), above=[], is_cut_above=False, whole="", editions=versions, cited=cited,
            latest=post_url(held), below=[], is_cut_below=False, pages=[], page=1,
        )  # fmt: skip
