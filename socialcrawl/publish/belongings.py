"""The web captures that go with a withdrawn post, account or page, less those that others have a share in."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import has_posts, reading
from socialcrawl.catalog.filing import link_url, media_urls
from socialcrawl.catalog.gate import posts_of
from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import PageKey, Subject, subject_name, subjects_of
from socialcrawl.plugin.model import Link, Media
from socialcrawl.publish.merge_records import folder_with, warc_folders
from socialcrawl.schema.history import POST_VERSIONS
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, HeldPost
from socialcrawl.schema.target import WEB, PageTarget
from socialcrawl.store.lookup import find_account, find_post, redirect_chain
from socialcrawl.util import urls
from socialcrawl.warc import own_index
from socialcrawl.warc.names import WEB_SERIES, series_of_file
from socialcrawl.warc.reader import UnreadableWarc, read_outlinks

_PLAYLIST_DEPTH = 3
_MEDIA_TYPES = ("image/", "video/", "audio/")


def _clean(found: Iterable[str]) -> set[str]:
    return set(filter(None, map(urls.clean, found)))


def _is_above(url: str, below: str) -> bool:
    """A front page or a section, as a site sends readers to once an article is gone."""
    page, other = urls.page_identity(url), urls.page_identity(below)
    return page != other and ("/" not in page or other.startswith(f"{page}/"))


class Belongings:
    def __init__(self, opened: OpenCollection) -> None:
        self._opened = opened
        self._store = opened.store
        self._folders = warc_folders(opened.collection)
        self._stack = ExitStack()
        self.unread: set[str] = set()  # WARCs that are nowhere at hand, and may name more

    def of(self, subject: Subject, known: Iterable[str] = (), is_new: bool = True) -> list[str]:
        """What is `known` to be its stays so. Only for a subject that `is_new` are WARCs read."""
        found = set(known)
        if isinstance(subject, PageKey):
            pages = self._copies_of(subject.url)
            found |= self._unshared(self._own_embeds(pages), subject) if is_new else set()
            return sorted(found | pages)
        posts = [held for held in posts_of(self._opened, subject) if not held.post.repost_of]
        media = self._media(posts)
        files = _clean(url for medium in media for url in medium.urls)
        files |= _clean(self._avatars_of(subject) if isinstance(subject, AccountKey) else ())
        streams = _clean(url for medium in media if medium.kind != "image" for url in medium.urls)
        shared = files - self._unshared(files, subject)
        for url in files - shared:
            found.update(entry.target.key for entry in redirect_chain(self._store, url))
            found.update([url, *(self._parts_of(url) if is_new and url in streams else ())])
        found -= {entry.target.key for url in shared for entry in redirect_chain(self._store, url)} | shared
        return sorted(found | self._short_links_to(subject, posts))

    def _media(self, posts: list[HeldPost]) -> list[Media]:
        earlier = self._store.among(POST_VERSIONS, "post", [held.key for held in posts if held.earlier])
        media = [medium for held in posts for medium in held.media]
        return media + [medium for version in earlier for medium in (*version.post.media, *version.files)]

    def _avatars_of(self, key: AccountKey) -> Iterator[str]:
        yield from (held.account.avatar for held in self._store.get_many(ACCOUNTS, [key]))
        yield from (profile.account.avatar for profile in profile_versions(self._store, key))

    def _posts_needing(self, names: Iterable[str]) -> list[HeldPost]:
        query = "SELECT DISTINCT key FROM needs JOIN posts ON posts.id = needs.post WHERE name IN {}"
        rows = self._catalog.among(query, names) if self._catalog else []
        return self._store.get_many(POSTS, [PostKey.read(key) for (key,) in rows])

    @cached_property
    def _catalog(self) -> Database | None:
        return self._stack.enter_context(reading(self._opened, wait=True)) if has_posts(self._opened) else None

    def close(self) -> None:
        self._stack.close()

    def _unshared(self, files: set[str], subject: Subject) -> set[str]:
        """Those that no other's post has too, and that are not another's avatar, as a platform's stand-in is."""
        for held in self._posts_needing(files) if files else ():
            if self._opened.shows(held) and subject not in subjects_of(held.platform, held.post):
                files = files - set(media_urls(held))
        if isinstance(subject, AccountKey):
            files = {url for url in files if not self._by_avatar.get(url, set()) - {subject}}
        return files

    @cached_property
    def _by_avatar(self) -> dict[str, set[AccountKey]]:
        found: dict[str, set[AccountKey]] = {}
        for held in self._store.scan(ACCOUNTS):
            if held.account.avatar and held.key not in self._opened.withdrawals:
                found.setdefault(urls.clean(held.account.avatar) or "", set()).add(held.key)
        return found

    def _short_links_to(self, subject: Subject, posts: list[HeldPost]) -> set[str]:
        """Their redirects name it."""
        names = [subject_name(subject), *(subject_name(name) for held in posts for name in held.names)]
        links = (link for held in (*posts, *self._posts_needing(names)) for link in held.post.links)
        return _clean(link.short for link in links if link.short and subject in self._named_by(link_url(link)))

    def _named_by(self, url: str) -> list[Subject]:
        ref = None
        with suppress(ValueError):
            ref = self._opened.plugins.recognise(url)
        if ref and ref.platform != WEB and ref.kind == "post" and (held := find_post(self._store, ref)):
            return subjects_of(held.platform, held.post)
        account = find_account(self._store, ref) if ref and ref.kind == "timeline" else None
        return [account.key] if account else []

    def _outlinks(self, url: str, is_needed: bool = True) -> list[Link]:
        entry = self._store.get(ENTRIES, url)
        if not (entry and (record := entry.whole or entry.record)):
            return []
        try:
            return read_outlinks(folder_with(self._folders, record.file), record)
        except UnreadableWarc:
            self.unread.update([record.file] if is_needed else [])
            return []

    def _parts_of(self, url: str, depth: int = _PLAYLIST_DEPTH) -> Iterator[str]:
        """A playlist's segments."""
        for link in self._outlinks(url) if depth else ():
            if link.hop in "ER":
                yield from (link.url, *self._parts_of(link.url, depth - 1))

    def captured_as(self, url: str) -> set[str]:
        key = urls.index_key(url).partition("?")[0]
        lines = own_index.starting(own_index.all_files(self._opened.collection), (f"{key} ", f"{key}?"))
        pages = (line for line in map(own_index.parse, lines) if series_of_file(line.filename) in WEB_SERIES)
        return {line.url for line in pages if urls.page_identity(line.url) == urls.page_identity(url)}

    def _copies_of(self, url: str) -> set[str]:
        """Its other spellings, and the pages that those redirect to."""
        found: set[str] = set()
        waiting = [url]
        while waiting:
            spellings = {page := waiting.pop(), *self.captured_as(page)} - found
            found |= spellings
            for entry in self._store.get_many(ENTRIES, spellings):
                onward = self._store.get(ENTRIES, entry.leads_to.partition("#")[0]) if entry.status > 0 else None
                if onward and isinstance(onward.target, PageTarget) and not _is_above(onward.target.url, url):
                    waiting += {onward.target.url} - found
        return found

    def _is_medium(self, url: str) -> bool:
        lines = own_index.starting(own_index.all_files(self._opened.collection), [f"{urls.index_key(url)} "])
        types = {line.mime for line in map(own_index.parse, lines) if line.url == url}
        return any(mime.startswith(_MEDIA_TYPES) for mime in types) or types == {"warc/revisit"}

    def _own_embeds(self, pages: set[str]) -> set[str]:
        """The photos, videos and recordings on these that no other page has. To tell, all others' links are read."""
        embeds = {link.url for url in pages for link in self._outlinks(url) if link.hop in "EX"}
        ends = {url: redirect_chain(self._store, url) for url in embeds}
        own = {url for url, chain in ends.items() if chain and self._is_medium(chain[-1].target.key)}
        for entry in self._store.scan(ENTRIES) if own else ():
            url = entry.target.key
            if isinstance(entry.target, PageTarget) and entry.record and url not in pages and url not in embeds:
                if not self._opened.withdrawals.hides_url(url):
                    own -= {link.url for link in self._outlinks(url, is_needed=False) if link.hop != "L"}
                if not own:
                    break
        return {entry.target.key for url in own for entry in ends[url]}
