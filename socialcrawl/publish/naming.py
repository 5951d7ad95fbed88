"""Works out which posts, accounts, pages and prefixes the operator means, the same in every collection of a set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from msgspec.structs import asdict

from socialcrawl.catalog.addresses import read_viewed
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import (
    PageKey,
    PrefixKey,
    Subject,
    handle_key,
    read_subject,
    subject_name,
    surts_of,
)
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import Seeds
from socialcrawl.plugin.model import Ref
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.binding import orders_under, repost_names
from socialcrawl.publish.holdings import event_of
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, HeldAccount, HeldPost
from socialcrawl.schema.target import WEB
from socialcrawl.seeds.decoding import codec_name
from socialcrawl.seeds.line import SeedReader, trimmed
from socialcrawl.seeds.sources import STDIN, cells, is_file_name
from socialcrawl.seeds.table import TableReader
from socialcrawl.store.lookup import find_account, find_post, same_url
from socialcrawl.util import urls
from socialcrawl.util.errors import InputError

_NAMED = 20  # bad lines


class BadName(InputError):
    """What the operator gave is at fault, and no collection."""


@dataclass
class Named:
    """One argument, or one line of a file."""

    text: str
    ref: Ref | None = None
    url: str = ""
    prefix: PrefixKey | None = None
    posts: dict[PostKey, list[str]] = field(default_factory=dict)  # each with the ids of its versions
    claims: dict[AccountKey, tuple[bool, str]] = field(
        default_factory=dict
    )  # whether it is the seed, and its last post
    is_page: bool = False
    reposted_as: dict[AccountKey, set[str]] = field(default_factory=lambda: defaultdict(set))  # handles, in reposts

    def found(self, held: HeldPost | HeldAccount | None) -> None:
        if isinstance(held, HeldPost):
            self.posts[held.key] = held.post.aliases if held.post.edit_of else []
        elif held:
            self.claim(held.key, held.seed is not None, "")

    def claim(self, key: AccountKey, is_seed: bool, posted: str) -> None:
        was_seed, before = self.claims.get(key, (False, ""))
        self.claims[key] = was_seed or is_seed, max(before, posted)

    @property
    def accounts(self) -> list[AccountKey]:
        """The one that is meant comes first, as in the views. The others have had its handle."""
        return sorted(self.claims, key=self.claims.__getitem__, reverse=True)

    @property
    def by_name(self) -> list[Subject]:
        """As it is called where nothing of it is held. A URL may only look like a platform's."""
        ref, page = self.ref, [PageKey(self.url)] if self.url else []
        if ref is None or ref.kind not in ("post", "timeline"):
            return [*page]
        if ref.kind == "post":
            return [PostKey(ref.platform, ref.value), *page]
        is_id = ref.value.startswith("id:")
        return [AccountKey(ref.platform, ref.value[3:]) if is_id else handle_key(ref.platform, ref.value), *page]

    @property
    def orders(self) -> list[Withdrawal]:
        if self.prefix:
            return [Withdrawal(self.prefix)]
        held = [
            *(Withdrawal(key, versions=versions) for key, versions in self.posts.items()),
            *map(Withdrawal, self.accounts[:1]),
            *([Withdrawal(PageKey(self.url))] if self.is_page else []),
        ]
        return held or [Withdrawal(subject, unheld=True) for subject in self.by_name]


def _prefix(text: str) -> PrefixKey | None:
    """A SURT prefix, or a URL that ends in `*`."""
    is_surt = text.lstrip("+").startswith(("(", "http://(", "https://("))
    if not is_surt and not (text.endswith("*") and " " not in text):
        return None
    url = "" if is_surt else urls.clean(text[:-1] if "://" in text else f"http://{text[:-1]}")
    if url is None or ("." not in urls.host(url) if url else not text.partition("(")[2].strip(",) ")):
        raise ValueError("write a SURT prefix such as http://(dk,avis, or a URL that ends in *")
    return PrefixKey(urls.surt_prefix(text) or "") if is_surt else PrefixKey(surts_of(url)[-1])


def _read(plugins: Plugins, text: str, platform: str = "") -> Named:
    if text.lstrip().startswith("-"):
        raise ValueError("an order makes no exceptions: to name this too, leave out the -")
    if prefix := _prefix(text := trimmed(text)):
        return Named(text, prefix=prefix)
    ref, link = read_viewed(plugins, text, platform)
    if ref.platform == WEB and "/" not in text:
        return Named(text, prefix=PrefixKey(urls.surt_prefix(urls.site(ref.value)) or ""))
    if ref.platform != WEB and ref.kind not in ("post", "timeline") and not link:
        raise ValueError("it names no post, account, page or host")
    if ref.platform == WEB and (post := plugins.post_named_by(ref.value)):
        return Named(text, post, ref.value)
    if ref.platform == WEB and urls.has_route(ref.value):  # not the application's front page, but what it shows there
        return Named(text, ref, urls.escaped_fragment(ref.value))
    return Named(text, ref, (ref.value if ref.platform == WEB else link).partition("#")[0])


def _read_file(plugins: Plugins, file: str, encoding: str) -> Iterator[Named]:
    """It is refused whole if a line cannot be read, since half an order would pass for all of it."""
    tables, problems = TableReader(SeedReader(plugins).platforms, plugins.profile_urls, Seeds()), []
    count = 0
    for cell in cells(file, tables, codec_name(encoding)):
        try:
            if cell.warning or cell.problem:
                raise ValueError(cell.warning or cell.problem)
            count += 1
            yield _read(plugins, cell.text, cell.platform)
        except ValueError as error:
            problems.append(f"{file}:{cell.line}: {cell.text[:200]!r}: {error}")
    if problems or not count:
        raise BadName("\n".join(["nothing was done:", *(problems[:_NAMED] or [f"{file}: it names nothing"])]))


class Naming:
    """Let it look in every collection first: a handle that one knows gives the id by which the others do."""

    def __init__(self, arguments: Sequence[str], encoding: str = "utf-8") -> None:
        self._arguments, self._encoding = arguments, encoding
        self._named: dict[str, Named] = {}
        self._files: dict[Subject, set[str]] = defaultdict(set)
        self._under: dict[Subject, Withdrawal] = {}
        self._repost_names: dict[Subject, Withdrawal] = {}

    def __iter__(self) -> Iterator[Named]:
        return iter(self._named.values())

    def read(self, plugins: Plugins) -> list[Named]:
        """With each collection's own plugins."""
        found: list[Named] = []
        for text in self._arguments:
            try:
                is_file = is_file_name(text) and text != STDIN  # it is read once for each collection
                found += _read_file(plugins, text, self._encoding) if is_file else [_read(plugins, text)]
            except ValueError as error:
                raise BadName(f"{text!r}: {error}") from None
            except InputError as error:
                raise BadName(str(error)) from None
        for named in found:
            known = self._named.setdefault(named.text, named)
            if named.ref and named.ref.platform != WEB:
                known.ref = named.ref
        return [self._named[named.text] for named in found]

    def look_in(self, opened: OpenCollection) -> None:
        store = opened.store
        handles: dict[tuple[str, str], list[Named]] = {}
        addresses: dict[str, list[Named]] = {}
        with closing(Belongings(opened)) as belongings:
            for named in self.read(opened.plugins):
                ref, held = named.ref or Ref(WEB, "", ""), None
                if ref.kind in ("post", "timeline"):
                    named.found(held := find_post(store, ref) if ref.kind == "post" else find_account(store, ref))
                if ref.kind == "timeline":
                    handles.setdefault((ref.platform, ref.value.removeprefix("id:").lower()), []).append(named)
                if named.url and not held:
                    addresses.setdefault(same_url(named.url), []).append(named)
                entry = store.get(ENTRIES, named.url) if named.url else None
                named.is_page |= bool((entry and entry.record) or (named.url and belongings.captured_as(named.url)))
        _look_through(opened, handles, addresses)

    def note_under_prefixes(self, opened: OpenCollection) -> None:
        """Another collection of the set may hold these at another address, or only their reposts."""
        prefixes = Withdrawals(None, supposing=(event_of(Withdrawal(each.prefix)) for each in self if each.prefix))
        for event in orders_under(opened.store, prefixes):
            subject = read_subject(event["subject"])
            self._under.setdefault(subject, Withdrawal(subject, under=event["under"], address=event["address"]))

    def note_under_orders(self, opened: OpenCollection) -> None:
        """What has been found under these subjects before, here or elsewhere in the set."""
        names = {subject_name(order.subject) for named in self for order in named.orders}
        prefixes = [named.prefix for named in self if named.prefix]
        for subject, order in opened.withdrawals.standing.items():
            over = (subject_name(prefix) for prefix in prefixes if order.lies_under(prefix))
            if (
                order.under
                and not order.is_repost
                and (under := order.under if order.under in names else next(over, ""))
            ):
                self._under.setdefault(subject, Withdrawal(subject, under=under, address=order.address))

    def note_files(self, opened: OpenCollection) -> None:
        """Another collection of the set may hold a post's photo without the post."""
        with closing(Belongings(opened, Withdrawals(None), wait=False)) as belongings:
            for subject in (order.subject for order in self.orders if isinstance(order.subject, PostKey | AccountKey)):
                self._files[subject] |= belongings.of(subject, is_new=False)

    def note_repost_names(self, opened: OpenCollection) -> None:
        """A repost, here or in another collection of the set, may give no more than a handle or the words."""
        standing = opened.withdrawals.standing
        for key in self._under:
            self._repost_names.setdefault(key, Withdrawal(key)).add_names(repost_names(opened.store, key))
        for named in self:
            for key in (order.subject for order in named.orders):
                found = self._repost_names.setdefault(key, Withdrawal(key))
                found.add_names(repost_names(opened.store, key))
                spared = standing[key].spared if key in standing else ()
                found.add_names({"spared": [each for each in spared if PostKey.read(each) not in standing]})
                if isinstance(key, AccountKey):
                    found.add_names({"handles": [key.id[1:]] if key.id.startswith("@") else named.reposted_as[key]})

    @property
    def orders(self) -> list[Withdrawal]:
        found = {order.subject: order for named in self for order in named.orders}
        found |= {subject: order for subject, order in self._under.items() if subject not in found}
        for subject, order in found.items():
            order.elsewhere = sorted(self._files[subject])
            order.add_names(asdict(self._repost_names.get(subject, order)))
        return list(found.values())


def _look_through(
    opened: OpenCollection, handles: dict[tuple[str, str], list[Named]], addresses: dict[str, list[Named]]
) -> None:
    """For a URL that its platform does not recognise, and for authors of whom no profile is held, or an old handle."""
    for held in opened.store.containing(POSTS, [*(name for _, name in handles), *addresses]):
        post = held.post
        for name in {post.author.lower(), post.author_id.lower()} if handles else ():
            for named in handles.get((held.platform, name), ()):
                named.claim(held.author_key, False, post.created_at)
        if (author := post.repost_author) and author.id and author.handle:
            for named in handles.get((held.platform, author.id.lower()), ()):
                named.reposted_as[AccountKey(held.platform, author.id)].add(author.handle.lower())
        for named in addresses.get(same_url(post.url), ()) if addresses else ():
            named.found(held)  # a repost may have its original's URL, and goes with that anyway
    for account in opened.store.containing(ACCOUNTS, addresses):
        for named in addresses.get(same_url(account.account.url), ()):
            named.found(account)


def holds(opened: OpenCollection, key: AccountKey) -> bool:
    return bool(opened.store.get(ACCOUNTS, key) or opened.store.first(POSTS, "author", key, 1))
