"""pywb's access rules for what has been withdrawn. We keep a file of our own beside the library's."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import FOREVER, Withdrawals
from socialcrawl.util import urls
from socialcrawl.util.files import lines_starting, replacing

_EXACT = "###"


def rules_file(collection: Collection, folder: Path | None = None) -> Path:
    return (folder or collection.root / "acl") / f"socialcrawl-{collection.identity}.aclj"


def write_rules(collection: Collection, blocked: Mapping[str, str]) -> None:
    """`blocked` gives for each URL the time before which its captures are excluded, or FOREVER."""
    rules = _rules(collection, blocked)
    if not rules:
        remove_rules(collection, collection.root / "acl")
        return
    lines = (
        f"{key}{_EXACT} - "
        + json.dumps({"access": "exclude", "url": url} | ({} if before == FOREVER else {"before": before}))
        + "\n"
        for key, (before, url) in rules.items()
    )
    with replacing(rules_file(collection)) as out:
        out.writelines(sorted((line.encode() for line in lines), reverse=True))


def _rules(collection: Collection, blocked: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """By index key, the time and the URL."""
    rules: dict[str, tuple[str, str]] = {}
    for url, before in (*blocked.items(), *_added_records(collection, blocked)):
        key = urls.index_key(url)
        rules[key] = max(rules.get(key, ("", "")), (before, url))
    return rules


def _added_records(collection: Collection, blocked: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """What processors wrote beside a blocked capture is blocked with it."""
    for path in collection.indexes.glob("*.cdxj") if blocked else ():
        with suppress(FileNotFoundError), path.open("rb") as index:  # a running harvest may fold it into another
            for line in lines_starting(index, b"urn:"):
                urn = json.loads(line.split(b" ", 2)[2])["url"]
                if before := blocked.get(urn.split(":", 2)[2]):
                    yield urn, before


def copy_rules(collection: Collection, folder: Path) -> None:
    if not rules_file(collection).exists():
        remove_rules(collection, folder)
        return
    with replacing(rules_file(collection, folder)) as out:
        out.write(rules_file(collection).read_bytes())


def remove_rules(collection: Collection, folder: Path) -> None:
    rules_file(collection, folder).unlink(missing_ok=True)


class Blocked:
    """The rules as they stand. They come from records/, since acl/ may be gone."""

    def __init__(self, collection: Collection) -> None:
        rules = _rules(collection, Withdrawals(collection).blocked)
        self._before = {key: before for key, (before, _) in rules.items()}

    def __bool__(self) -> bool:
        return bool(self._before)

    def holds(self, key: str, time: str) -> bool:
        """Whether the capture with this index key and timestamp is excluded."""
        return time < self._before.get(key, "")
