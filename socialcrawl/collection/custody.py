"""Where each WARC lies: in archive/, or in a folder that it was offloaded to."""

from pathlib import Path

from socialcrawl.store.event_log import EventLog

OFFLOAD = "offload"


class Custody:
    def __init__(self, root: Path) -> None:
        self._archive = root / "archive"
        self._log = EventLog(root / "records")
        self._offloaded: dict[str, Path] = {}
        self._read = 0  # bytes of the log

    @property
    def offloaded(self) -> dict[str, Path]:
        """The folder that each was last given. A stream runs for weeks, so this follows the records."""
        size = self._log.path.stat().st_size if self._log.path.exists() else 0
        if size != self._read:
            events = (event for event in self._log if event["event"] == OFFLOAD)
            self._offloaded = {name: Path(event["folder"]) for event in events for name in event["warcs"]}
            self._read = size
        return self._offloaded

    def folder_of(self, name: str) -> Path:
        """One that has been brought back is read in archive/."""
        return self._archive if (self._archive / name).exists() else self.offloaded.get(name, self._archive)

    def path(self, name: str) -> Path:
        return self.folder_of(name) / name

    def folders(self) -> list[Path]:
        return list(dict.fromkeys([self._archive, *self.offloaded.values()]))

    def at_hand(self) -> list[Path]:
        """The closed ones that can be read now, by name."""
        names = {*(path.name for path in self._archive.glob("*.warc.gz")), *self.offloaded}
        return list(filter(Path.exists, map(self.path, sorted(names))))

    def away(self) -> dict[str, Path]:
        """The offloaded ones that cannot, each with its folder."""
        return {name: folder for name, folder in sorted(self.offloaded.items()) if not self.path(name).exists()}


def bring_back(away: dict[str, Path]) -> str:
    """Names every file, since someone must fetch them."""
    lines = (f"{folder / name}" for name, folder in away.items())
    return "\n".join(["These offloaded WARCs are not at hand. Bring them back there, or into archive/:", *lines])
