"""Runs the real command in a process of its own."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from socialcrawl.testing.guard import sitecustomize
from socialcrawl.testing.loopback import with_guard

# Forking from a process that has done the imports saves most of a second a run.
# None of these may look for entry points as it is imported: a run can have plugins of its own.
_PRELOAD = [
    "socialcrawl.cli.main",
    "socialcrawl.engine.process",
    "scrapy.core.scraper",
    "tomlkit",
    "socialcrawl.testing",
]
_NOT_INHERITED = ("SCRAPY_SETTINGS_MODULE", "SOCIALCRAWL_STORE")
_CRASH_SIGNS = ("Traceback", "Unexpected error")

Prepare = Callable[[], object]


class Run:
    """One command, started at once. `env` is laid over ours, and None in it unsets a variable.

    `prepare` is called in the new process, before the command.
    """

    def __init__(
        self, arguments: Sequence[object], env: Mapping[str, str | None], log: Path, prepare: Prepare | None = None
    ) -> None:
        """It runs in the folder of `log`, and prints to LOG.out and LOG.err."""
        self._out, self._err = Path(f"{log}.out"), Path(f"{log}.err")
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(_PRELOAD)
        words = [str(word) for word in arguments]
        self.process = forks.Process(target=_main, args=(words, _environment(env), self._out, self._err, prepare))
        self.process.start()

    def wait(self, timeout: float = 60) -> Self:
        self.process.join(timeout)
        assert self.process.exitcode is not None, f"still running:\n{self.err}"
        assert not any(sign in self.err for sign in _CRASH_SIGNS), self.err
        return self

    def kill(self, signal: int = 9) -> None:
        assert self.process.pid is not None
        try:
            os.killpg(self.process.pid, signal)
        except ProcessLookupError:
            self.process.kill()
        if signal == 9:  # it holds its locks until it is gone
            self.process.join(10)

    @property
    def status(self) -> int | None:
        return self.process.exitcode

    @property
    def out(self) -> str:
        return self._out.read_bytes().decode()

    @property
    def err(self) -> str:
        return self._err.read_text() if self._err.exists() else ""


def _environment(env: Mapping[str, str | None]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    merged = {name: value for name, value in {**inherited, **env}.items() if value is not None}
    return merged | {"PYTHONPATH": with_guard(merged.get("PYTHONPATH", ""))}


def _main(arguments: list[str], environment: dict[str, str], out: Path, err: Path, prepare: Prepare | None) -> None:
    from socialcrawl.cli.main import main

    os.setsid()
    # Python read PYTHONPATH when the fork server started, which was before this run.
    sys.path[:0] = map(os.path.abspath, environment["PYTHONPATH"].split(os.pathsep))
    for path, descriptor in ((out, 1), (err, 2)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.chdir(out.parent)
    os.environ.clear()
    os.environ.update(environment)
    sitecustomize.install()
    sys.argv = ["socialcrawl", *arguments]
    if prepare:
        prepare()
    main()
