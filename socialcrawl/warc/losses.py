"""What `rebuild --accept-loss` has put on record as lost."""

from pathlib import Path

import msgspec

from socialcrawl.store.event_log import EventLog
from socialcrawl.store.lost_warcs import LOSS, LostWarc, lost_warcs
from socialcrawl.util import times
from socialcrawl.warc.names import time_of_file


class Loss(msgspec.Struct):
    warcs: list[LostWarc] = []
    records: list[str] = []  # paths within the collection
    posts: int = 0
    shortfall: int = 0  # how many more posts the harvests' records count than the WARCs gave
    after: str = ""  # the latest harvest when it was accepted
    at: float = 0
    time: str = ""

    def lines(self) -> list[str]:
        what = [f"{warc.name} from offset {warc.kept}" if warc.kept else warc.name for warc in self.warcs]
        what += [f"all or part of {name}" for name in self.records]
        if self.posts:
            what.append(f"{self.posts:,} posts")
        return [f"{each} (accepted {self.time[:10]})" for each in what]


class Losses:
    def __init__(self, root: Path) -> None:
        self.all = [msgspec.convert(event, Loss) for event in EventLog(root / "records") if event["event"] == LOSS]
        self.records = {name for loss in self.all for name in loss.records}
        self.warcs = lost_warcs(root)

    def lines(self) -> list[str]:
        current = (
            msgspec.structs.replace(loss, warcs=[warc for warc in loss.warcs if self.warcs.get(warc.name) == warc])
            for loss in self.all
        )
        return [line for loss in current for line in loss.lines()]

    def explain_revisits_in(self, name: str) -> bool:
        """Whether this WARC was there when one was given up, so that its revisits may have lost their originals."""
        return any(loss.warcs and time_of_file(name) <= times.digits17(loss.at) for loss in self.all)
