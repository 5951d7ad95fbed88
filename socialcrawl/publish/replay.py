"""Runs pywb on a collection. Its pins clash with ours, so it lives in an environment of its own."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.terminal import say

_HOME = Path("~/.local/share/socialcrawl/pywb")


def serve(collection: Collection, port: int, program: str | None) -> int:
    found = (
        shutil.which(program)
        if program
        else shutil.which("wayback") or shutil.which(_HOME.expanduser() / "bin/wayback")
    )
    if not found:
        raise SocialcrawlError(
            f"pywb was not found. Install it in an environment of its own:\n"
            f"    python3 -m venv {_HOME} && {_HOME}/bin/pip install pywb 'setuptools<80'\n"
            "or name its `wayback` program with --pywb."
        )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory() as home:
        (Path(home) / "collections").mkdir()
        (Path(home) / "collections" / collection.name).symlink_to(collection.root)
        folders = ["archive", *(f"{folder}/" for folder in collection.warcs.folders()[1:])]
        (Path(home) / "config.yaml").write_text(json.dumps({"archive_paths": folders}))
        with subprocess.Popen(
            [str(Path(found).absolute()), "--bind", "127.0.0.1", "--port", str(port)], cwd=home
        ) as server:
            say(f"Open http://127.0.0.1:{port}/{collection.name}/{collection.front_url} (Ctrl-C stops the server)")
            try:
                with suppress(KeyboardInterrupt):
                    return 1 if server.wait() else 0
            finally:
                server.terminate()
    return 0
