"""Runs pywb on a collection. Its pins clash with ours, so it lives in an environment of its own."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from socialcrawl.collection.custody import bring_back
from socialcrawl.collection.folder import HALF_ERASED, Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.enforcing import caught_up, is_due_here, taking_turn
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import is_writable
from socialcrawl.util.terminal import say
from socialcrawl.warc.names import is_private

HOME = Path("~/.local/share/socialcrawl/pywb")
_BARE_FRAME = """<!doctype html><script src="{{ static_prefix }}/loadWabac.js"></script>
<iframe id="replay_iframe" allow="autoplay" style="position: fixed; inset: 0; width: 100%; height: 100%; border: 0"></iframe>
{% include "fragment.html" %}<script>
const replay = new WabacReplay(...{{ [wb_prefix, url, timestamp, static_prefix, coll, sw_prefix or "", []] | tojson }});
replay.init();
</script>"""
# pywb's frame drops the fragment when it replays in the client, and a seed with #! needs it.
_KEEP_FRAGMENT = """<script>
WabacReplay = class extends WabacReplay { init() { this.url += location.hash; return super.init() } };
</script>"""
_PACKAGES = ("pywb>=2.9", "setuptools<80")


def find_pywb(program: str | None) -> str | None:
    """Raises if `program` is named and is not there."""
    if program and not shutil.which(program):
        raise SocialcrawlError(
            f"--pywb {program}: no such program. Without it, `socialcrawl replay` offers to set pywb up"
        )
    found = shutil.which(program or "wayback") or shutil.which(HOME.expanduser() / "bin/wayback")
    return found and str(Path(found).absolute())


def set_up_pywb() -> str:
    home = HOME.expanduser()
    say(f"Installing pywb into {home}")
    for command in (
        [sys.executable, "-m", "venv", "--clear", home],
        [home / "bin/pip", "install", "--quiet", *_PACKAGES],
    ):
        if subprocess.run(list(map(str, command)), check=False).returncode:
            shutil.rmtree(home, ignore_errors=True)
            raise SocialcrawlError("pywb could not be installed, for the reason above. --pywb names one that you have")
    return str(home / "bin/wayback")


def check_orders(collection: Collection, withdrawals: Withdrawals) -> None:
    is_waiting = withdrawals.unapplied & withdrawals.standing.keys() or withdrawals.has_new_erasure
    if is_waiting and not (withdrawals.are_by_rules and any(collection.root.glob("acl/*.aclj"))):
        raise SocialcrawlError(f"a withdrawal has yet to take effect in {collection.root}, so it is not replayed")


def make_ready(collection: Collection, store: str | None) -> None:
    """Raises unless its index shows all that it should, and no more."""
    if collection.erasure_plan.exists():
        raise SocialcrawlError(HALF_ERASED)
    if is_due_here(collection) and is_writable(collection.root):
        with caught_up(collection, store, taking_turn(collection, "replay"), targets=False) as told:
            for line in told:
                say(line.text)
    check_orders(collection, Withdrawals(collection))
    if collection.warcs.at_hand() and not any(collection.indexes.glob("*.cdxj")):
        raise SocialcrawlError(f"{collection.root} has no indexes; `socialcrawl rebuild` makes them anew")
    if away := collection.warcs.away():
        say(f"Warning: {bring_back(away)}")


def _ignore_ctrl_c() -> None:
    """It would print a traceback. We stop it ourselves."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _link_warcs(collection: Collection, folder: Path, is_left_out: Callable[[str], bool]) -> None:
    """pywb can read only these."""
    for path in collection.warcs.at_hand():
        if not is_left_out(path.name) and not (link := folder / path.name).exists():
            link.unlink(missing_ok=True)
            link.symlink_to(path.absolute())


def _keep_linking(server: "subprocess.Popen[bytes]", link: Callable[[], None]) -> None:
    """A harvest may add WARCs meanwhile, and `offload` may move them."""
    while server.poll() is None:
        with suppress(OSError):  # storage that is away for now, or the folder is gone with the server
            link()
        time.sleep(0.5)


@contextmanager
def started(
    collection: Collection,
    route: str,
    command: list[str],
    is_left_out: Callable[[str], bool],
    is_bare: bool = False,
    **streams: Any,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs `command` in a folder that is set up for pywb. If it `is_bare`, pages are shown without pywb's banner."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("collections", "templates", "warcs"):
            (Path(folder) / name).mkdir()
        (Path(folder) / "collections" / route).symlink_to(collection.root)
        # Its rewriting on the server breaks every script that is a module.
        config = {"archive_paths": [f"{folder}/warcs/"], "client_side_replay": True, "banner_html": "our_banner.html"}
        (Path(folder) / "config.yaml").write_text(json.dumps(config))
        (Path(folder) / "templates/fragment.html").write_text(_KEEP_FRAGMENT)
        (Path(folder) / "templates/our_banner.html").write_text(
            '{% include "banner.html" %}{% include "fragment.html" %}'
        )
        if is_bare:
            (Path(folder) / "templates/frame_insert.html").write_text(_BARE_FRAME)
        (link := partial(_link_warcs, collection, Path(folder) / "warcs", is_left_out))()
        with subprocess.Popen(command, cwd=folder, **streams) as server:
            threading.Thread(target=_keep_linking, args=(server, link), daemon=True).start()
            try:
                yield server
            finally:
                server.terminate()


def running(
    collection: Collection, port: int, program: str, is_bare: bool = False, with_private: bool = False
) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """If it `is_bare`, it also prints nothing."""
    command, output = [program, "--bind", "127.0.0.1", "--port", str(port)], subprocess.DEVNULL if is_bare else None
    streams: dict[str, Any] = {"stdout": output, "stderr": output, "preexec_fn": _ignore_ctrl_c}
    return started(
        collection, collection.name, command, lambda name: is_private(name) and not with_private, is_bare, **streams
    )


def serve(collection: Collection, port: int, program: str, with_private: bool) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with running(collection, port, program, with_private=with_private) as server, suppress(KeyboardInterrupt):
        say(f"Open http://127.0.0.1:{port}/{collection.name}/{collection.front_url} (Ctrl-C stops the server)")
        return 1 if server.wait() else 0
    return 0
