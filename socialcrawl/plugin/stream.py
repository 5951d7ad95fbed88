"""The contract of a platform's stream. Like an extractor, it does no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence

from msgspec import Struct

from socialcrawl.plugin.call import Call
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.reply import Reply


class StreamSeed(Struct, frozen=True):
    ref: Ref
    account: str = ""  # the id, for an account seed


class Sifted(Struct, gc=False):
    """A first, quick look at a message."""

    seed: int | None = None  # which of the stream's seeds it is kept for; None drops it
    cursor: str = ""
    post: str = ""  # the name of the post that it carries
    deletes: str = ""  # the name of a post; the message is kept only if that post is held
    paid: bool = False
    author: str = ""  # the id of the account that wrote `post`
    about: str = ""  # the id of an account; the message is kept only if that account or a post of its is held
    sent: float = 0  # when the platform first sent it, if a cursor can replay it later


class Stream(ABC):
    """One connection."""

    silence: float = 90  # seconds without a byte that mean a stall
    heartbeat: float = 0  # seconds between its keep-alives; 0 if it promises none
    price: float = 0  # USD for each paid message, at worst
    replays: float = 0  # seconds that a cursor reaches back; 0 if there is none
    websocket = False  # otherwise lines, or server-sent events if the reply says so

    def __init__(self, name: str, seeds: Sequence[StreamSeed]) -> None:
        self.name = name
        self.seeds = seeds

    @abstractmethod
    def url(self, cursor: str) -> str:
        """An https URL, for a WebSocket too."""

    @abstractmethod
    def sift(self, message: bytes) -> Sifted: ...

    def setup(self, tag: str) -> Generator[Call, Reply, None]:
        """Yields calls and is sent their replies. `tag` is this collection's alone. It may raise a Failure."""
        yield from ()

    def refusals(self) -> Mapping[int, str]:
        """The seeds that it cannot carry, by their place in `seeds`, each with the reason. Asked after `setup`."""
        return {}

    def cursor_at(self, moment: float) -> str:
        """A cursor for a time, if there is such a thing. It serves until a message brings one."""
        return ""

    def teardown(self, tag: str) -> Generator[Call, Reply, None]:
        yield from ()

    def refused(self, reply: Reply) -> None:
        """Given a reply other than the stream. Raise Stopped or TooOld; returning means try again."""
        return

    def backoff(self, attempt: int, status: int) -> float:
        """Seconds before the next try. `attempt` counts from 0; `status` is not above 0 for a network fault."""
        return float(min((60 if status == 429 else 1) * 2**attempt, 320))
