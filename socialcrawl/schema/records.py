"""The files in records/ that are one JSON document each."""

import msgspec

from socialcrawl.schema.tables import Harvest, WarcFile


class WarcList(msgspec.Struct):
    warcs: list[WarcFile]


class HarvestRecord(WarcList):
    harvest: Harvest


class MergeRecord(msgspec.Struct, omit_defaults=True):
    format: int
    id: str
    target: str
    folder: str
    index: str
    acl: str  # where 0.1.0 put access rules, until they are taken back
    copied: list[str]
    indexed: list[str]
    made_index: bool = False
    final_newline: bool = True  # the index had one
    state: str = "started"  # or done, undoing, undone, forgotten
    keys: str = ""  # IndexFormat.keys of our lines; empty for a server, and for a merge by 0.1.0
    found: list[str] = []  # WARCs of ours that were there already, and so are not taken back
    withheld: dict[str, list[int]] = {}  # by WARC, the offsets at which the target's copy has blanks
    changing: list[str] = []  # WARCs of which that is not certain, since a change was begun


class Probe(msgspec.Struct, array_like=True):
    status: int
    final: str
    digest: str
    moved: bool  # every redirect on the way was permanent

    @property
    def reachable(self) -> bool:
        return 200 <= self.status < 400


class Check(msgspec.Struct):
    format: int
    time: float
    probes: dict[str, Probe]


class Description(msgspec.Struct):
    name: str
    id: str


class Prefixes(msgspec.Struct):
    include: list[str]
    exclude: list[str]


KINDS: dict[str, type] = {
    "collection.json": Description,
    "prefixes.json": Prefixes,
    "plugins.json": dict,
    "harvests/*.json": HarvestRecord,
    "warcs/*.json": WarcList,
    "merges/*.json": MergeRecord,
    "checks/*.json": Check,
}
