"""What the tests share: the kit's archivist, and other people's tools for reading what it wrote."""

import os
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from socialcrawl.testing import CONTACT, Archivist, Record, Run, hits, until

__all__ = ["CONTACT", "Archivist", "Record", "Run", "hits", "until"]

ROOT = Path(__file__).parent.parent
_reserved = []


def free_port():
    """A port that stays bound, so that no other test's server is given it while a program starts up.

    Nothing listens there, and a server that sets SO_REUSEADDR can take it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved.append(holder)
    return holder.getsockname()[1]


def tool(name, within="*"):
    """A program from .tools/ or the PATH. CI must have them all."""
    found = next(ROOT.glob(f".tools/{within}/bin/{name}"), None) or shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; .ci/run installs it")
    return str(found)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Stay(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


def get(url, follow=True):
    try:
        with urllib.request.build_opener(*[_Stay][: not follow]).open(url) as response:
            return response.status, response.read(), response.url
    except urllib.error.HTTPError as error:
        return error.code, error.read(), error.url


@contextmanager
def pywb(collection):
    """Real pywb, serving the folder as it is. Gives the prefix that replays a URL."""
    home, port = collection.parent / f"pywb-{collection.name}", free_port()
    (home / "collections").mkdir(parents=True, exist_ok=True)
    if not (home / "collections/c").exists():
        (home / "collections/c").symlink_to(collection)
    command = [tool("wayback", "pywb"), "-b", "127.0.0.1", "-p", str(port), "-d", home]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}/c/mp_/"
        finally:
            server.kill()


@contextmanager
def browser(width=390):
    """A page in headless Chromium with scripts on, and every URL that it asks for."""
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=tool("chromium"), args=quiet)
        page, asked = chromium.new_page(viewport={"width": width, "height": 844}), []
        page.on("request", lambda request: asked.append(request.url))
        yield page, asked
        chromium.close()


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755)
    return target
