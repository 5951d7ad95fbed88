"""The copy of a WARC that a target gets: the same bytes, but for blanks where records are withheld."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection as Among
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.entry import Location
from socialcrawl.util.errors import NotAtHand, SocialcrawlError
from socialcrawl.util.files import blocks_of_lines, copy_access, copy_part, replacing
from socialcrawl.warc import own_index
from socialcrawl.warc.blanks import blank, capture_length, is_blank
from socialcrawl.warc.cdx import IndexLine, index_files, read_index
from socialcrawl.warc.index import index_line
from socialcrawl.warc.reader import record_field

Withheld = dict[str, dict[int, IndexLine]]  # by WARC and offset


def withheld_in(collection: Collection) -> Withheld:
    found: Withheld = defaultdict(dict)
    for line in own_index.withheld(collection):
        found[line.filename][int(line.offset)] = line
    return found


def shown_lines(collection: Collection, names: Among[str]) -> Iterator[IndexLine]:
    start = os.path.commonprefix(list(names)).encode()
    for path in index_files(collection.indexes) if names else ():
        if any(start in block for block in blocks_of_lines(path)):  # far quicker than to read each line
            yield from (line for _, _, line in read_index(path) if line.filename in names)


def refuse_our_own(collection: Collection, path: Path) -> None:
    """Before a target's file is changed or deleted. A link may make it the preservation copy."""
    if path.parent.resolve() / path.name in {(folder / path.name).resolve() for folder in collection.warcs.folders()}:
        raise SocialcrawlError(f"{path} is our own preservation copy, by way of a link; give the target a copy instead")


def are_blank(path: Path, offsets: Among[int]) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return all(is_blank(file, offset) for offset in offsets)
    return False


def lines_at(path: Path, offsets: Among[int]) -> Iterator[IndexLine]:
    """Enough of the index lines of the records there to take them out of an index."""
    with path.open("rb") as file:
        places = [Location(path.name, offset) for offset in sorted(offsets) if not is_blank(file, offset)]
    for place in places:
        url, date = (record_field(path.parent, place, f"WARC-{name}") for name in ("Target-URI", "Date"))
        yield own_index.parse(index_line(url, date, "", None, "", place, 0).encode())


def write_access_copy(
    collection: Collection, source: Path, path: Path, withheld: Among[int], returned: Among[int] = ()
) -> None:
    """Put a copy of `source` at `path`, with blanks at the offsets that are `withheld`, and none at those `returned`."""
    own, aside = collection.warcs.path(path.name), collection.set_aside / path.name
    with source.open("rb") as file:
        returned = [offset for offset in sorted(returned) if is_blank(file, offset)]
        withheld = [offset for offset in sorted(withheld) if not is_blank(file, offset)]
    if source == path and not (returned or withheld):
        return
    if path != own:
        refuse_our_own(collection, path)
    with replacing(path) as out:
        shutil.copyfile(source, out.name)
        if source == path:
            copy_access(path, Path(out.name))
        for offset in _apart(returned, out):
            if own.exists():
                copy_part(own, offset, capture_length(own, offset), out)
            elif (kept := aside / str(offset)).exists():
                copy_part(kept, 0, kept.stat().st_size, out)
            else:
                raise NotAtHand(f"what is restored is only in {path.name}; bring it back to {own.parent}")
        for offset in _apart(withheld, out):
            length = capture_length(source, offset)
            if not own.exists():  # this may be the only copy
                with replacing(aside / str(offset)) as kept_out:
                    copy_part(source, offset, length, kept_out)
            out.writelines(blank(length))


def _apart(offsets: list[int], out: IO[bytes]) -> Iterator[int]:
    """Goes to each, but not to one inside what was last written: a capture's added records go with it."""
    out.seek(0)
    for offset in offsets:
        if offset >= out.tell():
            yield out.seek(offset)
