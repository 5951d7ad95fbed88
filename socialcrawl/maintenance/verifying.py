"""Verifies files, folders, collections and sets: the WARCs, and of a collection also its orders and targets."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

from socialcrawl.collection import orders
from socialcrawl.collection.desk_files import files_below
from socialcrawl.collection.folder import Collection, read_settings
from socialcrawl.collection.subjects import subject_name
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.enforcing import unfinished
from socialcrawl.publish.target_check import access_copies, check_targets
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import is_writable
from socialcrawl.warc.verify import ARCHIVES, Findings, verify


def verify_all(paths: Sequence[Path], against: Sequence[str]) -> Iterator[tuple[str, Findings]]:
    """Each collection of a set is verified by itself, and comes with its name."""
    sets = {path: roots for path in paths if (roots := _members(path))}
    others = [path for path in paths if path not in sets]
    for folder, roots in sets.items():
        loose = (path for path in files_below(folder) if path.name.endswith((*ARCHIVES, ".cdx", ".cdxj")))
        has_more = any(set(roots).isdisjoint(path.parents) for path in loose)
        for root in roots:
            findings = _verify_member(root, against)
            if has_more:  # they are counted with the whole folder
                findings.records = findings.files = 0
            yield root.name, findings
        others += [folder] if has_more else []
    if others:
        yield "", _verify(others, against)


def _members(path: Path) -> list[Path]:
    """There are none unless it is a set."""
    roots = Collection.roots_in(path)
    return [] if roots == [path] or (path / "bagit.txt").exists() else roots


def _verify_member(root: Path, against: Sequence[str]) -> Findings:
    try:
        findings = _verify([root], against)
    except InputError as error:  # it must not hide the others
        findings = Findings()
        is_empty = not any(root.glob("archive/*.gz")) and "no WARC" in str(error)
        (findings.notes if is_empty else findings.damage).append(str(error))
    findings.dangling += _lost_from_set(root)
    return findings


def _verify(paths: Sequence[Path], against: Sequence[str]) -> Findings:
    roots = sorted({path.resolve() for path in paths if (path / "socialcrawl.toml").is_file()})
    against = [*against, *chain.from_iterable(map(_dedupe_sources, roots))]
    collections: list[Collection] = []
    blanked: set[Path] = set()
    with ExitStack() as stack:
        for root in roots:
            with suppress(SocialcrawlError):  # a damaged description or record is one finding among the others
                collections.append(collection := Collection(root))
                if collection.running_stream() and is_writable(collection.state):
                    stack.enter_context(collection.files_held())
                blanked |= access_copies(collection)
        findings = verify(paths, against, blanked)
        for collection in collections:
            try:
                for told in chain(unfinished(collection), check_targets(collection, findings.checked)):
                    (findings.dangling if told.undone else findings.notes).append(told.text)
            except SocialcrawlError as error:
                findings.damage += [] if findings.damage else [str(error)]  # as of its set's orders
    return findings


def _dedupe_sources(root: Path) -> list[str]:
    section = read_settings(settings := root / "socialcrawl.toml")[1].get("warc", {})
    sources = section.get("dedupe_against", []) if isinstance(section, dict) else None
    sources = [sources] if isinstance(sources, str) else sources
    if not isinstance(sources, list) or not all(isinstance(source, str) for source in sources):
        raise InputError(f"{settings}: warc.dedupe_against must be a list of indexes")
    return sources


def _lost_from_set(root: Path) -> Iterator[str]:
    """The orders of a set that stand in this collection, and that its set no longer has for later ones."""
    with suppress(SocialcrawlError):  # that damage is a finding already
        state, log = Withdrawals(Collection(root)), orders.set_log(root.parent)
        kept = {event.get("subject") for event in log}
        for subject, order in state.standing.items():
            if order.set_order and not order.under and subject_name(subject) not in kept:
                lacking = f"{log.path} lacks the set's order on {subject_name(subject)}"
                yield f"{lacking}, so it binds no new collection. Restore that from a copy, or give the order again"
