"""python peer_brozzler.py SEEDS BROWSERS. Browses each page once through warcprox, as a brozzler worker does.

A worker also needs RethinkDB and asks yt-dlp about each page. Both are left out, which only saves it time.
"""

import queue
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import brozzler

PROXY = "127.0.0.1", 8000
pages = queue.SimpleQueue()
for line in Path(sys.argv[1]).read_text().split():
    pages.put(line)
chromium = Path("chromium.sh").absolute()
chromium.write_text('#!/bin/sh\nexec chromium --no-sandbox "--proxy-bypass-list=<-loopback>" "$@"\n')
chromium.chmod(0o755)


def browse(number):
    browser = brozzler.Browser(chrome_exe=str(chromium), port=9222 + number)
    browser.start(proxy="{}:{}".format(*PROXY))
    try:
        while not pages.empty():
            with suppress(brozzler.browser.BrowsingTimeout, queue.Empty):
                browser.browse_page(pages.get_nowait(), skip_youtube_dl=True, on_screenshot=lambda _: None)
    finally:
        browser.stop()


warcprox = [Path(sys.executable).with_name("warcprox"), "--gzip", "--port", str(PROXY[1])]
with subprocess.Popen(warcprox) as proxy, ThreadPoolExecutor(int(sys.argv[2])) as pool:
    try:
        while socket.socket().connect_ex(PROXY):
            time.sleep(0.05)
        list(pool.map(browse, range(int(sys.argv[2]))))
    finally:
        proxy.terminate()
