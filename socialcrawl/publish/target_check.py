"""Checks that each merged target still has our WARCs, whole and indexed."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.publish.access_copies import shown_lines
from socialcrawl.publish.merge_records import by_place, merge_records
from socialcrawl.publish.targets import MergeTarget
from socialcrawl.publish.told import Told
from socialcrawl.schema.records import MergeRecord
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.record_check import recorded_checksums
from socialcrawl.warc.verify import Verifier


def access_copies(collection: Collection) -> set[Path]:
    """They have blanks, and so not the checksums of our own."""
    records = merge_records(collection)[0]
    return {Path(record.folder) / name for record in records for name in (*record.withheld, *record.changing)}


def check_targets(collection: Collection, checked: set[Path]) -> Iterator[Told]:
    """The files that are `checked` already are not read again."""
    for records in by_place([record for record in merge_records(collection)[0] if record.state == "done"]):
        try:
            yield from _check(collection, records, checked)
        except (OSError, SocialcrawlError) as error:
            yield Told(f"Not checked: the target {records[-1].target}: {error}")


def _check(collection: Collection, records: list[MergeRecord], checked: set[Path]) -> Iterator[Told]:
    target = MergeTarget.on_record(records[-1], collection.name)
    paths = sorted({target.folder / name for record in records for name in (*record.copied, *record.found)})
    there = list(filter(Path.exists, paths))
    if paths and not there:
        raise SocialcrawlError(f"none of our WARCs is in {target.folder}")
    mend = "`merge` puts it back"
    yield from (Told(f"{path} was merged, and is gone; {mend}", undone=True) for path in paths if not path.exists())
    lost = Losses(collection.root).warcs
    checksums = {name: sha256 for name, sha256 in recorded_checksums(collection.root).items() if name not in lost}
    with closing(Verifier()) as verifier:
        verifier.check_files([path for path in there if path not in checked], checksums, access_copies(collection))
        yield from (Told(problem, undone=True) for problem in verifier.findings.problems)
    indexed = {name for record in records for name in record.indexed}
    lacking = indexed - target.already_indexed(sorted(indexed)) if target.index else set()
    for name in sorted({line.filename for line in shown_lines(collection, lacking)}):
        yield Told(f"The index of the target {target.name} has lost {name}; {mend}", undone=True)
