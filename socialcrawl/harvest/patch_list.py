"""Reads the arguments of `patch`."""

from collections.abc import Callable, Sequence
from contextlib import closing

from socialcrawl.collection.erased import Erased
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.plugins import Plugins
from socialcrawl.reports.gap_list import EVERYTHING, GapList
from socialcrawl.reports.gaps import GAP_ID
from socialcrawl.schema.causes import CAUSES
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.tables import Seed
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.seedlist import ERASED, SeedList
from socialcrawl.seeds.sources import is_file_name
from socialcrawl.util.errors import InputError


def names_gaps(arguments: Sequence[str]) -> bool:
    """A gap's id or a cause must not be taken for a handle, and bought."""
    return any(text in CAUSES or text == EVERYTHING or GAP_ID.fullmatch(text) for text in arguments)


def targets_to_patch(opened: OpenCollection, arguments: Sequence[str]) -> list[str]:
    """The keys of the entries that have the gaps which `socialcrawl gaps` lists for these arguments."""
    found = GapList(opened, arguments, everything=True).gaps
    if keys := list(dict.fromkeys(gap.target for gap in found if gap.target and not gap.final)):
        return keys
    advice = CAUSES[found[0].cause].advice if found else "Write a handle with @."
    raise InputError(f"{' '.join(arguments)}: no gap that a patch of its own can mend. {advice}")


def seeds_to_patch(
    arguments: Sequence[str], plugins: Plugins, encoding: str | None, say: Callable[[str], None], erased: Erased
) -> tuple[list[Seed], list[tuple[str, Gap]]]:
    """The seeds, and the lines that could not be read."""
    seeds, reader = [], SeedReader(plugins)
    for text in (text for text in arguments if not is_file_name(text)):
        try:
            ref, link = reader.read(text)
        except ValueError as error:
            raise InputError(f"{text!r}: {error}") from None
        if erased.has_ref(ref):
            raise InputError(f"{text!r}: {ERASED}")
        seeds.append(Seed(ref, link=link))
    # The collection's columns and encoding are those of its own sheets.
    kept = {key: value for key, value in plugins.values.items() if key not in ("seeds.columns", "seeds.metadata")}
    plain = plugins.with_values(kept | {"seeds.encoding": encoding or "utf-8"})
    with closing(SeedList(filter(is_file_name, arguments), plain, say, erased=erased.has_ref)) as listed:
        if listed.include or listed.exclude:
            raise InputError("a patch cannot change the scope: put lines that start with + or - in a seed file")
        return [*seeds, *listed], listed.gaps
