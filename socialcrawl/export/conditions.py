"""A selection, as the search index is asked for it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from socialcrawl.catalog.documents import CONTEXT, DELETED, EDITED, MEDIA, label, metadata_label
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.export.selection import Selection
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HeldAccount
from socialcrawl.search.index import Condition
from socialcrawl.search.query import parse
from socialcrawl.search.words import fold
from socialcrawl.seeds.line import SeedReader
from socialcrawl.store.lookup import find_account
from socialcrawl.util import urls
from socialcrawl.util.errors import InputError
from socialcrawl.util.languages import language_code


def condition_for(opened: OpenCollection, selection: Selection, seeds: Iterable[Ref]) -> Condition:
    flags = {MEDIA: selection.media, EDITED: selection.edited, DELETED: selection.only_deleted}
    labels = [
        [label("seed", ref) for ref in seeds],
        [label("platform", name) for name in selection.platforms],
        [label("harvest", id) for id in selection.harvests],
        [each for text in selection.accounts for each in _account_labels(opened, text, "account", "handle")],
        [each for text in selection.mentions for each in _account_labels(opened, text, "mention", "mentions handle")],
        [label("hashtag", fold(tag.strip().lstrip("#"))) for tag in _split(selection.hashtags)],
        [label("host", _host(text)) for text in _split(selection.hosts)],
        [label("language", _language(text)) for text in _split(selection.languages)],
        *([metadata_label(column, value)] for column, value in selection.where.items() if value),
        *([name] for name, is_set in flags.items() if is_set),
    ]
    without = [label("has", column.lower()) for column, value in selection.where.items() if not value]
    return Condition(
        parse(selection.query),
        not selection.skip_pages,
        [some for some in labels if some],
        without if selection.context else [*without, CONTEXT],
        selection.since,
        selection.until,
        selection.earlier_versions,
    )


def _split(values: Iterable[str]) -> Iterator[str]:
    return (part.strip() for value in values for part in value.split(","))


def _host(text: str) -> str:
    url = urls.clean(text if "://" in text else f"http://{text.removeprefix('*').lstrip('.')}/")
    if not url:
        raise InputError(f"--host {text!r}: write a host or a domain, such as dr.dk")
    return urls.site(url)


def _language(text: str) -> str:
    if code := language_code(text):
        return code
    raise InputError(f"--lang {text!r}: write an ISO 639 code, such as da")


def _account_labels(opened: OpenCollection, text: str, by_id: str, by_handle: str) -> list[str]:
    """A bare handle means whoever has it on any platform. A URL or a seed line means one account."""
    if key := re.fullmatch(r"account (\S+ \S.*)", text):  # as `locate` and the web application write it
        return [label(by_id, key[1])]
    store, handle = opened.store, text.strip().removeprefix("@")
    found: list[HeldAccount | None] = []
    is_bare = not any(mark in handle for mark in " /")
    if is_bare:
        found += store.among(
            ACCOUNTS, "handle", [AccountKey(name, handle.lower()) for name in opened.plugins.platforms]
        )
    ref = None
    with suppress(ValueError):
        ref = SeedReader(opened.plugins).read(text)[0]
    if ref and ref.kind == "timeline":
        found.append(find_account(store, ref))
    elif not is_bare:
        raise InputError(f"{text!r} names no account: write its handle or the URL of its profile")
    labels = [label(by_id, held.key) for held in found if held]
    if is_bare or (ref and not labels):
        labels.append(label(by_handle, fold(handle if is_bare or ref is None else ref.value)))
    return labels
