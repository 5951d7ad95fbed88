"""The real ReplayWeb.page in Chromium, reading a WACZ from a loopback server."""

import os
import re
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness import ROOT, browser

APP = ROOT / ".tools/replaywebpage"
HOME = b"""<!doctype html><html class="no-overflow"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><script src="ui.js"></script>
<body><replay-app-main></replay-app-main>"""
NOT_FOUND = "Archived Page Not Found"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        name = self.path.partition("?")[0]
        if name == "/package.wacz":
            self._send_range(self.server.wacz)
        elif name in ("/ui.js", "/sw.js"):
            self._send(200, (APP / name[1:]).read_bytes(), {"Content-Type": "text/javascript"})
        else:
            self._send(200 if name == "/" else 404, HOME if name == "/" else b"", {"Content-Type": "text/html"})

    def _send_range(self, path):
        size, asked = path.stat().st_size, re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        first, last = asked.groups() if asked else ("0", "")
        start = int(first) if first else max(size - int(last), 0)
        end = min(int(last) + 1, size) if first and last else size
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(end - start)
        if self.command == "GET":
            self.server.served.append((start, end))
        headers = {"Content-Range": f"bytes {start}-{end - 1}/{size}"} if asked else {}
        self._send(206 if asked else 200, body, headers | {"Accept-Ranges": "bytes"})

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class ReplayWeb:
    def __init__(self, page, asked, server):
        self.page, self.asked, self._server = page, asked, server
        self.origin = f"http://127.0.0.1:{server.server_port}"

    def _go(self, width, **place):
        if width:
            self.page.set_viewport_size({"width": width, "height": 844})
        self.page.goto("about:blank")  # a new fragment alone would leave the old frame standing
        self.page.goto(f"{self.origin}/?source={self.origin}/package.wacz#{urlencode(place)}")

    def open(self, url, width=None):
        """The loaded frame that shows this URL. If the package lacks it, the frame says NOT_FOUND."""
        self._go(width, view="pages", url=url)
        return self.frame()

    def frame(self):
        frame = self.page.wait_for_selector("wr-coll-replay iframe").content_frame()
        frame.wait_for_url(re.compile("mp_/"))
        return frame

    def search(self, query, width=None):
        """The URLs that the search finds, which are 25 at most."""
        self._go(width, view="pages", query=query)
        pages = self.page.wait_for_selector("wr-page-view", state="attached")
        self.page.wait_for_function("pages => pages.flex && !pages.updatingSearch && !pages.loading", arg=pages)
        # It drops a search that is asked for while another runs, as one may while the text loads.
        return pages.evaluate("async pages => { await pages.filter(); return pages.filteredPages.map(p => p.url) }")

    def search_page(self, url, width=None):
        """Opens the package's own search. Gives a function from a query to all the titles found, and what it says."""
        frame = self.open(url, width)

        def search(query, presses=1000):
            frame.fill("input", query)
            frame.press("input", "Enter")
            for pressed in range(presses):
                frame.wait_for_function("document.querySelector('[role=status]').textContent != 'Searching…'")
                if frame.is_hidden("#more") or pressed == presses - 1:
                    break
                frame.click("#more")
            return frame.locator("li").all_text_contents(), frame.inner_text("[role=status]")

        return search

    def served(self, member=None):
        """How many bytes have been fetched, of the package or of one file in it."""
        start, end = 0, self._server.wacz.stat().st_size
        if member:
            with zipfile.ZipFile(self._server.wacz) as package:
                info = package.getinfo(member)
            start = info.header_offset + len(info.FileHeader())
            end = start + info.compress_size
        return sum(max(min(last, end) - max(first, start), 0) for first, last in self._server.served)


@contextmanager
def replayweb(wacz_path, width=1280):
    """The browser can resolve no name, so nothing that ReplayWeb.page asks for leaves the machine."""
    if not (APP / "sw.js").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make .tools/replaywebpage` installs ReplayWeb.page")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.wacz, server.served = Path(wacz_path), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with browser(width) as (page, asked):
                page.set_default_timeout(90_000)
                yield ReplayWeb(page, asked, server)
        finally:
            server.shutdown()
