"""The one guard around every call into a plugin."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from socialcrawl.plugin.model import Post
from socialcrawl.plugin.platform import Failure
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import InputError, SocialcrawlError

P = TypeVar("P")
T = TypeVar("T")
Expected = tuple[type[Exception], ...]
FAULTS_OF_PLUGINS = (Exception, SystemExit)
_LOGGED = 10  # tracebacks for each method of a plugin, in one process
_MAX_CAUSE = 300
log = logging.getLogger(__name__)


class PluginFault(Failure, SocialcrawlError):
    """A plugin broke its contract. Whoever catches this gives the target an outcome; uncaught, it ends the command."""


class Faults:
    """What plugins and Scrapy components did wrong in this process."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self.first: dict[tuple[str, str], str] = {}  # of each method
        self._passed_over: dict[tuple[str, str], str] = {}

    def describe(self, who: str, method: str, error: BaseException, subject: str = "") -> str:
        """Log the traceback. Gives a line that is safe to store."""
        # Redacted before it is cut, or half a secret could stay.
        on = f" on {redacted(subject)[:_MAX_CAUSE]}" if subject else ""
        message = f"{who} failed in {method}{on}: {redacted(repr(error))[:_MAX_CAUSE]}"
        self.first.setdefault((who, method), message)
        self._counts[who, method] += 1
        if self._counts[who, method] <= _LOGGED:
            log.error("%s", message, exc_info=error)
        return message

    def pass_over(self, who: str, method: str, message: str) -> None:
        """Work went on without the plugin's answer. The first such fault of each method is reported."""
        self._passed_over.setdefault((who, method), message)

    @property
    def passed_over(self) -> list[str]:
        return list(self._passed_over.values())


class Guarded(Generic[P]):
    """A plugin, or an object that one made. The core reaches it only through these methods.

    `work` should also check what it is given back, so that a wrong answer is a fault like any other.
    """

    def __init__(self, plugin: P, name: str, kind: str, faults: Faults) -> None:
        self.name = name
        self.faults = faults
        self._plugin = plugin
        self._who = f"the {name} {kind}"

    def call(self, method: str, work: Callable[[P], T], expected: Expected = (), subject: str = "") -> T:
        """Raises PluginFault for anything that is not `expected`."""
        try:
            return work(self._plugin)
        except FAULTS_OF_PLUGINS as error:
            raise self._translated(method, error, expected, subject) from None

    async def call_async(self, method: str, work: Callable[[P], Awaitable[T]], expected: Expected = ()) -> T:
        try:
            return await work(self._plugin)
        except (*FAULTS_OF_PLUGINS, asyncio.CancelledError) as error:
            if is_our_cancellation(error):
                raise
            raise self._translated(method, error, expected, "") from None

    def call_or(
        self, fallback: T, method: str, work: Callable[[P], T], expected: Expected = (), subject: str = ""
    ) -> T:
        """For a question that has a safe answer. The fault is reported, and the work goes on."""
        try:
            return work(self._plugin)
        except FAULTS_OF_PLUGINS as error:
            fault = self._translated(method, error, expected, subject)
        if not isinstance(fault, PluginFault):
            raise fault from None
        self.faults.pass_over(self._who, method, str(fault))
        return fallback

    def _translated(self, method: str, error: BaseException, expected: Expected, subject: str) -> BaseException:
        if not isinstance(error, expected):
            return PluginFault(self.faults.describe(self._who, method, error, subject))
        if isinstance(error, Failure | ValueError):  # its message is stored and shown
            error.args = (redacted(str(error)),)
        return error


def checked(value: object, kind: type[T]) -> T:
    """A copy of `value`. Raises unless it could be stored, and read back as `kind`."""
    return msgspec.json.decode(msgspec.json.encode(value), type=kind)


def copied(post: Post) -> Post:
    """For a plugin, which might change it. What the lists hold is frozen."""
    return replace(
        post,
        links=[*post.links],
        mentions=[*post.mentions],
        tags=[*post.tags],
        media=[*post.media],
        needs=[*post.needs],
        aliases=[*post.aliases],
        withheld_in=[*post.withheld_in],
    )


def is_our_cancellation(error: BaseException) -> bool:
    """Outside code that cancels a task of its own and awaits it also lets CancelledError out. That is a fault."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0


def constructed(cls: Any, kind: str, faults: Faults, *arguments: Any) -> Any:
    """A ValueError is the plugin's way to refuse its settings."""
    try:
        return Guarded(cls, cls.name, kind, faults).call("__init__", lambda cls: cls(*arguments), (ValueError,))
    except ValueError as error:
        raise InputError(str(error)) from None
