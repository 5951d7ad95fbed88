"""Keeps a test, and the processes that it starts, on loopback."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from socialcrawl.testing.guard import sitecustomize

_FOLDER = str(Path(sitecustomize.__file__).parent)


def with_guard(pythonpath: str) -> str:
    others = [folder for folder in pythonpath.split(os.pathsep) if folder not in ("", _FOLDER)]
    return os.pathsep.join([_FOLDER, *others])


@contextmanager
def loopback_guard() -> Iterator[Path]:
    """Gives the file that lists the hosts that were refused, and fails at the end if there are any."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        violations = Path(folder) / "violations"
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):  # a proxy on loopback would lead out
                patch.delenv(name)
        patch.setenv(sitecustomize.LOG, str(violations))
        patch.setenv("PYTHONPATH", with_guard(os.environ.get("PYTHONPATH", "")))
        sitecustomize.install()
        yield violations
        fail_on_violations(violations)


def fail_on_violations(violations: Path) -> None:
    """The code under test may have caught the guard's error, so the log decides."""
    if violations.exists():
        hosts = violations.read_text().split()
        violations.unlink()
        pytest.fail(f"tried to reach {hosts}")
