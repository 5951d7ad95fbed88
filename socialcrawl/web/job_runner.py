"""Runs a job's command, and notes how it ended. Both hold the job's lock."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

INPUT = "input"


def lower_priority() -> None:
    """Linux may share the cores out by session first, and a job has its own."""
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text("10")


def run(status_file: Path, is_preview: bool, lock: int, arguments: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the command gets it too, and its end is waited for
    if arguments[0] != "withdraw":  # readers' pages come first
        lower_priority()
    command = [sys.executable, "-P", "-m", "socialcrawl", *arguments]
    status = subprocess.run(command, pass_fds=[lock], check=False).returncode
    # A donor's download holds private messages, and an order names its subject.
    if not (is_preview and status in (0, 3)):
        shutil.rmtree(status_file.with_name(INPUT), ignore_errors=True)
    status_file.write_text(str(status))


if __name__ == "__main__":
    run(Path(sys.argv[1]), sys.argv[2] == "1", int(sys.argv[3]), sys.argv[4:])
