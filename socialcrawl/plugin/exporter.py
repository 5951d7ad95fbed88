"""The contract of an exporter: one of the formats of `socialcrawl export`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, ClassVar, Protocol

from socialcrawl.plugin.model import Post
from socialcrawl.plugin.reply import Reply


class ExportedPost(Protocol):
    @property
    def platform(self) -> str: ...

    @property
    def post(self) -> Post: ...

    @property
    def record(self) -> object:
        """Equal for posts that came in the same WARC record."""


class Export(Protocol):
    """What the operator selected, less all that is out of scope or withdrawn. Call `posts` or `rows`, once."""

    def posts(self) -> Iterator[ExportedPost]: ...

    def rows(self) -> Iterator[dict[str, Any]]:
        """The same posts, as the rows of the jsonl format."""

    def replies(self, exported: ExportedPost) -> list[Reply]:
        """The raw reply that a post came in, or each message of its record. These also hold what must not be shown."""

    def shown(self, platform: str, ids: Iterable[str]) -> set[str]:
        """Those of these posts that may be shown beside a selected one."""

    def leave_out(self, count: int, cause: str) -> None:
        """Tell the export's statement that so many of the posts were not written."""


class Exporter:
    """Give it `write`, or `writes_folder` and `write_folder`. The entry point's name is the format's."""

    name: ClassVar[str]
    ending: ClassVar[str] = ""  # of a download's name, if that is not `name`
    binary: ClassVar[bool] = False  # and so is not written to a terminal
    writes_folder: ClassVar[bool] = False

    def write(self, export: Export, out: IO[bytes]) -> None:
        raise NotImplementedError

    def write_folder(self, export: Export, folder: Path) -> None:
        """`folder` is not there yet."""
        raise NotImplementedError
