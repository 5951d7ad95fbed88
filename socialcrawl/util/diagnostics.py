"""The diagnostic log: what went wrong inside, with tracebacks and without secrets."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from socialcrawl.util.terminal import printable

MAX_BYTES = 10 << 20  # a longer log is set aside, once, when the next command starts
_SHORTEST_SECRET = 8  # blanking anything shorter would damage innocent text
_SECRET_NAMES = re.compile("(?i)TOKEN|SECRET|PASSW|(API|ACCESS|PRIVATE)_?KEY")
_LOGINS = re.compile(r"(?<=://)[^\s/@]+(?=@)|(?<=Bearer )[^\s'\"]{8,}|(?<=Basic )[\w+/=]{8,}")
_secret_sources: dict[str, Callable[[], Iterable[str]]] = {}


def keep_out_of_logs(owner: str, secrets: Callable[[], Iterable[str]]) -> None:
    """`secrets` is asked at each line, since a login gives new ones."""
    _secret_sources[owner] = secrets


def blanked(data: bytes, secrets: Iterable[str]) -> bytes:
    """The length stays the same, so that a Content-Length still holds."""
    for secret in map(str.strip, secrets):
        if len(secret) >= _SHORTEST_SECRET:
            escaped = secret.replace("/", r"\/"), repr(secret)[1:-1]
            for spelling in {secret, quote(secret, safe=""), unquote(secret), *escaped}:
                data = data.replace(spelling.encode(), b"*" * len(spelling.encode()))
    return data


def redacted(text: str) -> str:
    """Outside text, such as a plugin's error, made fit to store and to show."""
    values = (value for name, value in os.environ.items() if _SECRET_NAMES.search(name))
    secrets = [line for value in values for line in value.splitlines() if line.isprintable()]
    secrets += (secret for source in list(_secret_sources.values()) for secret in source())
    return _LOGINS.sub("***", blanked(text.encode(errors="backslashreplace"), secrets).decode())


class RedactingFormatter(logging.Formatter):
    """Lines after an entry's first are indented, so that outside text cannot pass for an entry."""

    def __init__(self, inner: logging.Formatter | None = None) -> None:
        super().__init__("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self.converter = time.gmtime
        self._format = inner.format if inner else super().format

    def format(self, record: logging.LogRecord) -> str:
        return printable(redacted(self._format(record))).replace("\n", "\n    ")


class _LogFile(logging.Handler):
    """Opens its file for each entry: most runs have none, and several processes may share it."""

    path: Path | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self.path:
            with suppress(OSError):  # a full or read-only disk must not hide the error that is being logged
                self.path.parent.mkdir(exist_ok=True)
                with self.path.open("ab", buffering=0) as out:
                    out.write(f"{self.format(record)}\n".encode())


_file = _LogFile()
_file.setFormatter(RedactingFormatter())


def start_logging() -> None:
    """For the fronts. A program that imports socialcrawl sets up `logging` as it likes."""
    logging.getLogger().addHandler(_file)
    logging.captureWarnings(True)


def _is_verbose() -> bool:
    return logging.getLogger("socialcrawl").level == logging.DEBUG


def set_level(level: int | str) -> None:
    if not _is_verbose():
        logging.getLogger().setLevel(level)


def be_verbose() -> None:
    """Log every step, and to standard error too."""
    if _is_verbose():
        return
    console = logging.StreamHandler(sys.stderr)
    console.setFormatter(RedactingFormatter())
    logging.getLogger().addHandler(console)
    logging.getLogger().setLevel(logging.INFO)
    logging.getLogger("socialcrawl").setLevel(logging.DEBUG)


def log_to(path: Path) -> None:
    _file.path = path
    with suppress(OSError):
        if path.stat().st_size > MAX_BYTES:
            path.replace(path.with_suffix(".log.1"))


def log_path() -> Path | None:
    return _file.path
