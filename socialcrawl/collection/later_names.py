"""Handles and words that an erased subject is met with later. A repost may give no more than those."""

from collections.abc import Iterator, Sequence

from socialcrawl.collection import orders
from socialcrawl.collection.erased import Erased
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.subjects import Subject, handle_key
from socialcrawl.collection.withdrawals import record_for
from socialcrawl.collection.words import author_names, own_words, reposted_author, said_by
from socialcrawl.config.guarded_platform import GuardedPlatform
from socialcrawl.plugin.model import Page, Post
from socialcrawl.schema.keys import AccountKey, PostKey


def learn(
    collection: Collection | None, erased: Erased, platform: GuardedPlatform | None, pages: Sequence[Page]
) -> None:
    """From pages that have yet to be redacted. With no `collection`, nothing is put on record."""
    if not (platform and platform.reposts_by_words and erased.concerns(platform.name)):
        return
    own: list[orders.Event] = []
    of_set: list[orders.Event] = []
    for subject, names in _names_in(erased, platform, pages):
        if more := erased.add_reposted(subject, names):
            is_of_set = any(orders.SET_ORDER in event for event in erased.that_took([subject]))
            (of_set if is_of_set else own).append(more.event)
    if collection:
        record_for(collection, own, of_set)


def _names_in(erased: Erased, platform: GuardedPlatform, pages: Sequence[Page]) -> Iterator[tuple[Subject, set[str]]]:
    name, posts = platform.name, [post for page in pages for post in (*page.posts, *page.context)]
    accounts = {(account.id, account.handle, account.url) for page in pages for account in page.accounts}
    accounts.update((post.author_id, post.author, "") for post in posts)
    accounts.update((author.id, author.handle, "") for post in posts if (author := post.repost_author))
    taken = set()
    for id, handle, url in sorted(accounts):
        if handle and (subject := erased.first_of([key := AccountKey(name, id)], url)):
            taken.add(id)
            yield subject, {str(handle_key(name, handle))} | ({str(key)} - {str(subject)})
    for post in posts:
        if not post.repost_author:
            yield from () if post.author_id in taken else _words_of(erased, name, post)
        elif not post.repost_of and (
            subject := erased.first_of([], f"{platform.mention_url(post.repost_author, post)}/")
        ):
            yield subject, {str(AccountKey(name, reposted_author(post)))}


def _words_of(erased: Erased, platform: str, post: Post) -> Iterator[tuple[Subject, set[str]]]:
    keys = [PostKey(platform, id) for id in (post.id, post.edit_of, *post.aliases) if id]
    if subject := erased.first_of(keys, post.url):
        yield subject, said_by(author_names(post), own_words(platform, post, lasting=True))
