"""The web captures that go with a withdrawn post, account or page, less those that others have a share in."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import has_posts, reading, reading_at_once
from socialcrawl.catalog.filing import link_url, media_urls
from socialcrawl.catalog.gate import posts_of
from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import PageKey, PrefixKey, Subject, subject_name, subjects_of, surts_of
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.plugin.model import Link, Media, Ref
from socialcrawl.publish.merge_records import folder_with, warc_folders
from socialcrawl.schema.entry import Location
from socialcrawl.schema.history import POST_VERSIONS, PostVersion
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.rendering import DATA, POSTED
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, SEEDS, URL_ALIASES, HeldPost, alias_group
from socialcrawl.schema.target import WEB, PageTarget
from socialcrawl.store.lookup import find_account, find_post, redirect_chain
from socialcrawl.util import urls
from socialcrawl.warc import own_index
from socialcrawl.warc.cdx import IndexLine
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import UnreadableWarc, read_outlinks

_PLAYLIST_DEPTH = 3
_MEDIA_TYPES = ("image/", "video/", "audio/")
_FILE_TYPES = ("image/", "video/")  # that name no other file. A playlist may have a type of audio
_REVISIT = "warc/revisit"


def _clean(found: Iterable[str]) -> set[str]:
    return set(filter(None, map(urls.clean, found)))


def key_starts_under(prefix: PrefixKey) -> list[str]:
    """How the index keys begin of all that is under it, and of some more. They lack the first `www` and a last slash."""
    host = re.split("[:)]", rest := prefix.surt.partition("(")[2])[0]
    if host.replace(".", "").isdigit() or host.startswith("["):
        return [""]
    plain_path = re.match(r"\)(/[a-z0-9_@-][a-z0-9_@.-]*)+", rest[len(host) :])
    start = re.sub(r",(www\d*,?|w{0,2})$", "", host)
    return [start + plain_path[0], f"{start},www"] if plain_path else [start]


class Belongings:
    def __init__(self, opened: OpenCollection, withdrawals: Withdrawals | None = None, wait: bool = True) -> None:
        """If it is not to `wait`, it may miss that a new post has a share in a file, and leaves out a page's media."""
        self._opened, self._wait = opened, wait
        self._withdrawals = opened.withdrawals if withdrawals is None else withdrawals
        self._store = opened.store
        self._folders = warc_folders(opened.collection)
        self._stack = ExitStack()
        self.left: set[str] = set()  # pages that a withdrawn one redirects to, and that stay
        self.unread: set[str] = set()  # WARCs that are nowhere at hand, and may name more

    def of(self, subject: Subject, is_new: bool) -> set[str]:
        """Only for a subject that `is_new` are WARCs read, and pages looked for."""
        if isinstance(subject, PrefixKey):  # the pages themselves are known by it
            elsewhere = self._own_embeds(self.captured_under(subject), subject) if is_new else set()
            return {url for url in elsewhere if not subject.covers(url)}
        if isinstance(subject, PageKey):
            pages = self._copies_of(subject.url) if is_new else {subject.url, *self.captured_as(subject.url)}
            return pages | (self._own_embeds(pages, subject) if is_new else set())
        posts = [held for held in posts_of(self._opened, subject) if not held.post.repost_of]
        order = self._withdrawals.standing.get(subject)
        files = self._unshared(self._files_of(subject, posts).union(order.elsewhere if order else ()), subject)
        found = self._with_parts(files, self._streams(posts) if is_new else ()) | self._short_links_to(subject, posts)
        if is_new and (pages := self._web_pages_of(subject, posts)):
            found |= pages | self._own_embeds(pages, subject)
        return found

    def has_pages(self, subject: Subject) -> bool:
        """Whether web pages go with it. It takes long to tell which of their media are its own."""
        if isinstance(subject, PageKey | PrefixKey):
            return bool(self.captured_as(subject.url) if isinstance(subject, PageKey) else self.captured_under(subject))
        return bool(self._web_pages_of(subject, posts_of(self._opened, subject)))

    def _web_pages_of(self, subject: Subject, posts: list[HeldPost]) -> set[str]:
        """A post's or a profile's own, and those below a profile, such as its albums."""
        found = {url for each in self.addresses(subject, posts) for url in self.captured_as(each)}
        profiles = self.addresses(subject, []) if isinstance(subject, AccountKey) else ()
        below = (f"{url.rstrip('/')}/" for url in profiles if "/" in urls.page_identity(url) and "?" not in url)
        return found.union(*(self.captured_under(PrefixKey(surts_of(url)[-1])) for url in below))

    def shown_with(self, subject: Subject) -> set[str]:
        """The media of one that is restored. Another order may have taken them while both were withdrawn."""
        withdrawals = self._withdrawals
        if not withdrawals.standing:
            return set()
        if isinstance(subject, PageKey | PrefixKey):
            found = self._copies_of(subject.url) if isinstance(subject, PageKey) else self.captured_under(subject)
            pages = {url for url in found if not withdrawals.hides_url(url)}
            media, posts = self._media_on(pages), self._withdrawals.on_platforms
            return self._with_parts(media, media) - {url for each in posts for url in withdrawals.urls_of(each)}
        shown = [held for held in posts_of(self._opened, subject) if self._shows(held) and not held.post.repost_of]
        return self._with_parts(self._files_of(subject, shown), self._streams(shown))

    def _shows(self, held: HeldPost) -> bool:
        return held.accepted and not self._withdrawals.hides(held)

    def posts_with(self, subjects: list[Subject], orders: Withdrawals) -> list[HeldPost]:
        """Their own, and others that `orders` take since they carry their text."""
        own = [held for subject in subjects for held in posts_of(self._opened, subject)]
        names = {*map(subject_name, subjects), *(subject_name(name) for held in own for name in held.names)}
        return list({held.key: held for held in (*own, *filter(orders.hides, self._posts_needing(names)))}.values())

    def _files_of(self, subject: Subject, posts: list[HeldPost]) -> set[str]:
        files = _clean(url for medium in self._media(posts) for url in medium.urls)
        return files | _clean(self._avatars_of(subject) if isinstance(subject, AccountKey) else ())

    def _streams(self, posts: list[HeldPost]) -> set[str]:
        return _clean(url for medium in self._media(posts) if medium.kind != "image" for url in medium.urls)

    def _with_parts(self, files: set[str], streams: Container[str]) -> set[str]:
        """Where they redirect, their earlier signed URLs, and the segments of those that may be playlists."""
        entries = (entry for url in files for entry in redirect_chain(self._store, url))
        found = files | {url for entry in entries for url in (entry.target.key, *entry.replaces)}
        return found.union(*(self._parts_of(url) for url in files if url in streams))

    def addresses(self, subject: Subject, posts: list[HeldPost]) -> set[str]:
        """The URLs at which a post or profile may also have been captured as a web page."""
        refs = [Ref(name.platform, "post", name.id) for held in posts for name in held.names]
        found = {held.post.url for held in posts}
        for known in self._store.get_many(ACCOUNTS, [subject]) if isinstance(subject, AccountKey) else ():
            refs.append(Ref(known.platform, "timeline", known.account.handle))
            found.add(known.account.url)
        if isinstance(subject, PostKey | AccountKey) and (
            platform := self._opened.plugins.platforms.get(subject.platform)
        ):
            found.update([other for url in _clean(found) for other in platform.other_urls(url)])
        return _clean(
            (*found, *(alias.url for alias in self._store.among(URL_ALIASES, "ref", set(map(alias_group, refs)))))
        )

    def _earlier(self, posts: list[HeldPost]) -> list[PostVersion]:
        return self._store.among(POST_VERSIONS, "post", [held.key for held in posts if held.earlier])

    def _media(self, posts: list[HeldPost]) -> list[Media]:
        earlier = self._earlier(posts)
        media = [medium for held in posts for medium in held.media]
        return media + [medium for version in earlier for medium in (*version.post.media, *version.files)]

    def _avatars_of(self, key: AccountKey) -> Iterator[str]:
        yield from (held.account.avatar for held in self._store.get_many(ACCOUNTS, [key]))
        yield from (profile.account.avatar for profile in profile_versions(self._store, key))

    def _posts_needing(self, names: Iterable[str]) -> list[HeldPost]:
        return self._store.get_many(POSTS, self._catalog.posts_needing(names) if self._catalog else [])

    @cached_property
    def _catalog(self) -> Database | None:
        catalog = reading(self._opened, wait=True) if self._wait else reading_at_once(self._opened)
        return self._stack.enter_context(catalog) if has_posts(self._opened) else None

    def close(self) -> None:
        self._stack.close()

    def _unshared(self, files: set[str], subject: Subject) -> set[str]:
        """Those that no other's post has too, and that are not another's avatar, as a platform's stand-in is."""
        for held in self._posts_needing(files) if files else ():
            if self._shows(held) and subject not in subjects_of(held.platform, held.post):
                files = files - set(media_urls(held))
        if isinstance(subject, AccountKey):
            files = {url for url in files if not self._by_avatar.get(url, set()) - {subject}}
        return files

    @cached_property
    def _by_avatar(self) -> dict[str, set[AccountKey]]:
        found: dict[str, set[AccountKey]] = {}
        for held in self._store.scan(ACCOUNTS):
            if held.account.avatar and held.key not in self._withdrawals:
                found.setdefault(urls.clean(held.account.avatar) or "", set()).add(held.key)
        return found

    def _short_links_to(self, subject: Subject, posts: list[HeldPost]) -> set[str]:
        """Their redirects name it."""
        names = [subject_name(subject), *(subject_name(name) for held in posts for name in held.names)]
        linking = [*posts, *self._posts_needing(names)]
        versions = (*(held.post for held in linking), *(version.post for version in self._earlier(linking)))
        links = (link for post in versions for link in post.links)
        return _clean(link.short for link in links if link.short and subject in self._named_by(link_url(link)))

    def _named_by(self, url: str) -> list[Subject]:
        ref = None
        with suppress(ValueError):
            ref = self._opened.plugins.recognise(url)
        if ref and ref.platform != WEB and ref.kind == "post" and (held := find_post(self._store, ref)):
            return subjects_of(held.platform, held.post)
        account = find_account(self._store, ref) if ref and ref.kind == "timeline" else None
        return [account.key] if account else []

    def _captures(self, prefixes: Iterable[str]) -> Iterator[IndexLine]:
        found = own_index.starting(own_index.all_files(self._opened.collection), prefixes)
        lines = (own_index.parse(line) for line in found if b"-web-" in line)
        return (line for line in lines if series_of_file(line.filename) == "web")

    def _captures_of(self, url: str) -> list[IndexLine]:
        return [line for line in self._captures([f"{urls.index_key(url)} "]) if line.lookup_url == url]

    def captured_as(self, url: str) -> set[str]:
        """The spellings of a page that were captured."""
        key, page = urls.index_key(url).partition("?")[0], urls.page_identity(url)
        return {line.url for line in self._captures((f"{key} ", f"{key}?")) if urls.page_identity(line.url) == page}

    def replayed_at(self, url: str) -> set[str]:
        return {line.url for line in self._captures([f"{urls.index_key(url)} "])}

    def captured_under(self, prefix: PrefixKey) -> set[str]:
        return {
            line.url
            for line in self._captures(key_starts_under(prefix))
            if line.url[:4] == "http" and prefix.covers(line.url)
        }

    def _embeds(self, capture: IndexLine, is_needed: bool = True) -> dict[str, Link]:
        try:
            place = Location(capture.filename, int(capture.offset))
            links = read_outlinks(folder_with(self._opened.collection, self._folders, place.file), place)
            return {link.url: link for link in links if link.hop in ("E", "X", "R", POSTED)}
        except UnreadableWarc:
            self.unread.update([capture.filename] if is_needed else [])
            return {}

    def _parts_of(self, url: str, depth: int = _PLAYLIST_DEPTH) -> Iterator[str]:
        """A playlist's segments."""
        for capture in self._captures_of(url) if depth else ():
            for part in () if capture.mime.startswith(_FILE_TYPES) else self._embeds(capture):
                yield from (part, *self._parts_of(part, depth - 1))

    def _copies_of(self, url: str) -> set[str]:
        """Its other spellings, and the pages that those redirect to."""
        found: set[str] = set()
        waiting = [url]
        while waiting:
            spellings = {page := waiting.pop(), *self.captured_as(page)} - found
            found |= spellings
            for entry in self._store.get_many(ENTRIES, spellings):
                onward = self._store.get(ENTRIES, entry.leads_to.partition("#")[0]) if entry.status > 0 else None
                if onward and isinstance(onward.target, PageTarget) and onward.target.url not in found:
                    if self._is_another_page(onward.target.url, entry.target.key, found):
                        self.left.add(onward.target.url)
                    else:
                        waiting.append(onward.target.url)
        return found

    def _is_another_page(self, url: str, before: str, own: set[str]) -> bool:
        """A site sends readers to its front page, a section or a login once an article is gone, and other URLs too."""
        page, earlier = urls.page_identity(url), urls.page_identity(before)
        if page == earlier:
            return False
        is_seed_elsewhere = urls.site(url) != urls.site(before) and bool(
            self._store.get_many(SEEDS, [Ref(WEB, "page", url)])
        )
        if "/" not in page or earlier.startswith(f"{page}/") or is_seed_elsewhere:
            return True
        others = (entry.target.key for entry in self._store.scan(ENTRIES) if entry.leads_to == url)
        pages = {page, *map(urls.page_identity, own)}
        return any(urls.site(other) == urls.site(url) and urls.page_identity(other) not in pages for other in others)

    def _media_on(self, pages: set[str]) -> set[str]:
        """The photos, videos and recordings on any capture of these, and the data and frames that they were built from."""
        embeds = {
            link for page in pages for capture in self._captures_of(page) for link in self._embeds(capture).values()
        }
        return {link.url for link in embeds if link.context == DATA or self._is_medium(link.url)} - pages

    def _is_medium(self, url: str) -> bool:
        chain = redirect_chain(self._store, url)
        types = {line.mime for line in self._captures_of(chain[-1].target.key)} if chain else set()
        return any(mime.startswith(_MEDIA_TYPES) or "mpegurl" in mime.lower() for mime in types) or types == {_REVISIT}

    def _own_embeds(self, pages: set[str], subject: Subject) -> set[str]:
        """Those of their media that no other page or post has. To tell, the links of all other captures are read."""
        own = self._unshared(self._media_on(pages), subject) if self._wait else set()
        ours, hides = pages | self._with_parts(own, own), self._withdrawals.hides_url
        for capture in self._captures([""]):
            if not own:
                break
            is_file = capture.mime.startswith(_FILE_TYPES) or str(capture.status).startswith("3")
            if not (is_file or capture.lookup_url in ours or hides(capture.url) or capture.url.startswith("urn:")):
                own -= self._embeds(capture, is_needed=False).keys()
        return self._with_parts(own, own)
