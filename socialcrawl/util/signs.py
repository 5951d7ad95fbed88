"""A sign is a file that a process keeps locked. Others can see that, and it goes with the process."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def shown(sign: Path, text: str = "") -> Iterator[None]:
    with sign.open("w") as file:
        file.write(text)
        file.flush()
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_shown(sign: Path) -> bool:
    with sign.open("ab") as file:
        return not try_lock(file)
