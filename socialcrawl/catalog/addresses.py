"""The URL of each view."""

import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import parse_qs, quote, urlsplit

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Mention, Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HeldAccount, HeldPost
from socialcrawl.seeds.line import SeedReader
from socialcrawl.store.lookup import find_account, find_post
from socialcrawl.util import urls

ACCOUNT = "account"  # the parameter that tells apart the accounts that have had one handle
VERSION, THREAD = "version", "thread"  # the pages below a post's own
_BELOW_POST = re.compile(rf"/({VERSION}|{THREAD})=[\w-]+$")


def page_url(url: str) -> str:
    """Empty if a view cannot stand there."""
    return url and (urls.clean(url) or "").partition("#")[0]


def post_url(held: HeldPost) -> str:
    # A server's word for another site's post gives it a page on that server only.
    return page_url(held.post.relay or held.post.url)


def account_url(known: HeldAccount) -> str:
    return page_url(known.account.relay or known.account.url)


def with_parameter(url: str, name: str, value: object) -> str:
    return f"{url}{'&' if '?' in url else '?'}{name}={quote(str(value), safe='')}"


def below_post(url: str, name: str, value: object) -> str:
    """Not with a query: ReplayWeb.page files an X post's URL that has one under the post's own."""
    return with_parameter(url, name, value) if "?" in url else f"{url.rstrip('/')}/{name}={value}"


def read_viewed(plugins: Plugins, text: str, platform: str = "") -> tuple[Ref, str]:
    """A seed line, or the URL of a view. That of a namesake's names that account, and not the handle's owner."""
    reader = SeedReader(plugins)
    ref, link = reader.read(_BELOW_POST.sub("", text), reader.platforms.get(platform))
    if ref.kind == "timeline" and (ids := parse_qs(urlsplit(link).query).get(ACCOUNT)):
        return Ref(ref.platform, ref.kind, f"id:{ids[0]}"), ""
    return ref, link


class Addresses:
    """Those that need the platforms' plugins."""

    def __init__(self, opened: OpenCollection) -> None:
        self._store = opened.store
        self._platforms = opened.plugins.platforms
        self.account = lru_cache(10_000)(self._account)
        self.of_list = lru_cache(5000)(self._of_list)
        self._hashtags: dict[tuple[str, str, str], str] = {}

    def _account(self, key: AccountKey) -> HeldAccount | None:
        return self._store.get(ACCOUNTS, key)

    def of_post(self, held: HeldPost) -> str:
        return post_url(held)

    def of_account(self, known: HeldAccount) -> str:
        return account_url(known)

    def of_linked_page(self, held: HeldPost, url: str) -> str:
        return url

    def of_medium(self, held: HeldPost, url: str) -> str:
        return url

    def of_author(self, held: HeldPost) -> str:
        post, platform = held.post, self._platforms.get(held.platform)
        if post.relay:  # or it could put words on the timeline at the author's own server
            return page_url(platform.mention_url(Mention(post.author, post.author_id), post)) if platform else ""
        return self.of_mention(held, Mention(post.author, post.author_id))

    def of_mention(self, held: HeldPost, mention: Mention) -> str:
        known, platform = self.account(AccountKey(held.platform, mention.id)), self._platforms.get(held.platform)
        if known and known.account.url:
            return account_url(known)
        return page_url(platform.mention_url(mention, held.post)) if platform else ""

    def _of_list(self, ref: Ref) -> str:
        return page_url(self._platforms[ref.platform].web_url(ref)) if ref.platform in self._platforms else ""

    def of_ref(self, ref: Ref) -> tuple[str, HeldPost | HeldAccount | None]:
        """With the post or account that it names."""
        if ref.kind == "post":
            held = find_post(self._store, ref)
            return post_url(held) if held and not held.post.relay else "", held
        if ref.kind == "timeline":
            known = find_account(self._store, ref)
            return page_url(known.account.url) if known and not known.account.relay else "", known
        return self.of_list(ref), None

    def of_hashtag(self, held: HeldPost, tag: str) -> str:
        server, is_federated, _ = held.post.locator.partition("/")
        key = held.platform, tag.lower(), server if is_federated else ""
        if key not in self._hashtags:
            if len(self._hashtags) > 50_000:
                self._hashtags.clear()
            self._hashtags[key] = ""
            with suppress(ValueError, KeyError):
                self._hashtags[key] = self.of_list(self._platforms[held.platform].hashtag(key[1], held.post))
        return self._hashtags[key]
