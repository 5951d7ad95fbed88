"""A copy that is read back before it gets its name, and the account of what was copied."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from socialcrawl.maintenance.gathering.folders import Folder
from socialcrawl.publish.told import Told
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import copy_part, forget_cached, replacing, sha256_of, sync_file


@dataclass
class Outcome:
    warcs: int = 0
    size: int = 0  # of those
    others: int = 0
    there: int = 0  # WARCs that the collection had already
    unerased: Counter[Folder] = field(default_factory=Counter)  # files and events that were left where they are
    told: list[Told] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.told.append(Told(f"Note: {text}"))

    def lack(self, *texts: str) -> None:
        self.told += (Told(f"Lacking: {text}", undone=True) for text in texts)


def copy_checked(source: Path, path: Path, sha256: str, length: int) -> None:
    with replacing(path) as out:
        copy_part(source, 0, length, out)
        sync_file(out)
        forget_cached(draft := Path(out.name))
        if sha256_of(draft) != sha256:
            raise SocialcrawlError(f"the copy of {source} did not read back as it was read. Gather again")
        draft.chmod(source.stat().st_mode & 0o777 | 0o600)  # the source may be a read-only disk
