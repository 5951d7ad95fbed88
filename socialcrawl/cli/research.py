"""Commands that ask the catalog."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from socialcrawl.cli import options
from socialcrawl.util.terminal import say, show

if TYPE_CHECKING:
    from socialcrawl.export.search import Results

_PAGE = 20
_EXCERPT = 300


@click.command(short_help="Find posts by their words, and by filters.")
@options.collection
@click.argument("words", metavar="[QUERY]", nargs=-1)
@options.selection
@click.option("--limit", type=click.IntRange(1), help=f"How many to show: {_PAGE}, or all with --json.")
@click.option("--offset", type=click.IntRange(0), default=0, help="How many to pass over first.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a post, as `export` writes it.")
@options.store
def search(
    collection: Path,
    words: tuple[str, ...],
    limit: int | None,
    offset: int,
    as_json: bool,
    store: str | None,
    **filters: Any,
) -> None:
    """Search posts, alt text and the pages that posts link to. The newest come first.

    QUERY takes words, "phrases", prefixes*, AND, OR, NOT and brackets. Put it in single quotes.
    """
    import msgspec

    from socialcrawl.catalog.feed import is_behind, reading
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.export import rows
    from socialcrawl.export import search as searching
    from socialcrawl.export.selection import BEHIND, Selector
    from socialcrawl.util.batches import batched

    if len(words) > 1 and any(" " in word for word in words):  # the shell may have taken the quotes from a phrase
        raise click.UsageError("give the whole query as one argument, in single quotes")
    with open_collection(collection, store) as opened:
        selector = Selector(opened, options.selection_from(query=" ".join(words), **filters))
        with reading(opened) as database:
            if as_json:
                found = rows.dicts(selector, searching.newest_first(selector, database, limit, offset))
                sys.stdout.buffer.writelines(map(msgspec.json.Encoder().encode_lines, batched(found, 500)))
            else:
                for line in _result_lines(searching.search(selector, database, limit or _PAGE, offset), offset):
                    show(line)
            if is_behind(opened, database):
                say(f"Warning: {BEHIND}")


def _result_lines(results: "Results", offset: int) -> Iterator[str]:
    for held in results.posts:
        post = held.post
        flags = {"edited": held.is_edited, "found deleted": held.deleted, "repost": post.repost_of}
        remarks = "".join(f"  ({name})" for name, holds in flags.items() if holds)
        text = " ".join((f"[{post.warning}] {post.text}" if post.warning else post.text).split())
        yield f"{post.created_at[:16].replace('T', ' ') or 'no date'}  @{post.author or post.author_id}  {post.url}{remarks}"
        yield f"    {text if len(text) <= _EXCERPT else text[: _EXCERPT - 1] + '…'}"
    shown = len(results.posts)
    part = f"; these are {offset + 1:,} to {offset + shown:,}" if 0 < shown < results.count else ""
    yield ("1 post matches" if results.count == 1 else f"{results.count:,} posts match") + f"{part}."
    if results.deleted:
        yield f"Found deleted, and not counted: {results.deleted:,} more. --deleted shows them."
    if results.earlier:
        yield f"Edited since, and not counted: {results.earlier:,} more in an earlier version. --earlier-versions shows them."
    for name, counts in results.facets.items():
        if counts:
            yield f"  {name}: " + ", ".join(f"{value} ({count:,})" for value, count in counts.items())


@click.command(short_help="Show a post's or an account's versions, counts and states.")
@options.collection
@click.argument("what")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a sighting.")
@options.store
def history(collection: Path, what: str, as_json: bool, store: str | None) -> None:
    """Show each time that WHAT was seen, with edits as differences. WHAT is a post or an account, as a seed names it."""
    import msgspec

    from socialcrawl.catalog.feed import is_behind, reading
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.export.selection import BEHIND
    from socialcrawl.reports.history import account_history, history_lines, post_history, subject_of
    from socialcrawl.schema.tables import HeldPost

    with open_collection(collection, store) as opened, reading(opened) as database:
        held = subject_of(opened, what)
        if isinstance(held, HeldPost):
            title, found = f"{held.post.url}, posted {held.post.created_at}", post_history(opened, database, held)
        else:
            title, found = f"@{held.account.handle} on {held.platform}", account_history(opened, database, held.key)
        if is_behind(opened, database):
            say(f"Warning: {BEHIND}")
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(found))
        return
    lines = history_lines(found) if found else ["Its WARCs were not at hand. `socialcrawl rebuild` reads them."]
    for line in (title, *lines):
        show(line)
