"""A mock of OutbackCDX that follows the source of nla/outbackcdx at 43c60e8, and uses none of our code.

Left out: aliases, fuzzy rules, access rules, CDXJ, and hosts that are IDN or oddly spelled addresses.
"""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

_SESSION = re.compile(r"jsessionid=[0-9a-z]{10,}|(sessionid|phpsessid|sid|aspsessionid[a-z]{8})=[0-9a-z]{16,}")
_UNESCAPED = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in "%#")


def _escaped_once(text):
    while (plain := unquote(text, errors="surrogateescape")) != text:
        text = plain
    return re.sub("%..", lambda escape: escape[0].lower(), quote(text, _UNESCAPED, errors="surrogateescape"))


def canonical(url):
    """The key that the server makes of a URL, whatever key the line has."""
    if inner := re.fullmatch(r"(?i)([^/]+):(https?://.*)", url):
        return f"{inner[1].lower()}:{canonical(inner[2])}"
    parts = urlsplit(url.lower())
    if parts.scheme not in ("http", "https"):
        return url.lower()
    host = re.sub(r"^www\d*\.", "", parts.hostname.removesuffix("."))
    if not re.fullmatch(r"(\d{1,3}\.){3}\d{1,3}", host):
        host = ",".join(host.split(".")[::-1]) + ")"
    if parts.port not in (None, 80 if parts.scheme == "http" else 443):
        host += f":{parts.port}"
    segments = []
    for segment in _escaped_once(parts.path).split("/"):
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    path = re.sub(r"/\([0-9a-z]{24}\)(?=/[^?]+.aspx)|;jsessionid=[0-9a-z]{32}$", "", "/" + "/".join(segments))
    query = "&".join(field for field in sorted(parts.query.split("&")) if field and not _SESSION.fullmatch(field))
    query = re.sub(r"(^|&)cfid=\d+&cftoken=[0-9a-z-]+", "", _escaped_once(query), count=1)
    return host + path + (f"?{query}" if query else "")


class Held(NamedTuple):
    key: str
    time: str
    url: str
    mime: str
    status: int  # 0 if the line had none
    digest: str
    redirect: str
    flags: str
    length: str
    offset: int
    filename: str

    @classmethod
    def read(cls, line):
        _, time, url, mime, status, digest, redirect, *rest = line.split(" ")
        if len(rest) < 4:
            rest = [rest[0] if len(rest) == 3 else "-", "-", *rest[-2:]]
        flags, length, offset, filename, *_ = rest
        if len(time) > 14 or not time.isdigit() or not (length == "-" or length.isdigit()):
            raise ValueError(line)
        key, status, digest = canonical(url), 0 if status == "-" else int(status), digest.rpartition(":")[2]
        url, mime = (text.encode("ascii", "replace").decode() for text in (url, mime))
        return cls(key, time.ljust(14, "0"), url, mime, status, digest, redirect, flags, length, int(offset), filename)


class Server:
    """One collection, at `url`. It exists from the first POST on."""

    def __init__(self, version, token):
        self.url = ""
        self.version, self.token = version, token
        self.requests = []  # the method, path and Authorization header of each
        self.front = None  # a proxy: given the same three, it gives a status, a body and headers, or None to pass on
        self._held = None
        self._lock = threading.Lock()

    def records(self, url=None):
        """All that it holds, or what a reader who asks for `url` gets."""
        with self._lock:
            return sorted(held for held in (self._held or {}).values() if url is None or held.key == canonical(url))

    def load(self, *lines):
        """As the library's own indexer does."""
        status, text, _ = self._change("\n".join(lines), deleting=False, skip_bad=False)
        assert status == 200, text

    def answer(self, method, path, authorization, body):
        self.requests.append((method, path, authorization))
        if self.front and (answer := self.front(method, path, authorization)):
            return answer
        bearer = authorization[7:] if authorization.lower().startswith("bearer ") else None
        if self.token and bearer not in (None, self.token):
            return 401, "Invalid access token: Signed JWT rejected\n", {}
        route, query = urlsplit(path).path, dict(parse_qsl(urlsplit(path).query))
        if method == "POST" and route in ("/kb", "/kb/delete"):
            if self.token and not bearer:
                return 403, "Permission 'index_edit' is required for this action.\n", {}
            return self._change(body, route != "/kb", query.get("badLines") == "skip")
        if route != "/kb":
            return 404, "Not found\n", {}
        if self._held is None:
            return 404, "Collection kb does not exist", {}
        return self._query(query)

    def _query(self, query):
        url, first, last = query["url"], query.get("from", "").ljust(14, "0"), query.get("to", "").ljust(14, "9")
        if url.endswith("*") and "matchType" not in query:
            if "from" in query or "to" in query:
                return 500, "java.lang.IllegalArgumentException: only implemented for exact matches\n", {}
            found = [held for held in self.records() if held.key.startswith(canonical(url[:-1]))]
        else:
            found = [held for held in self.records(url) if first <= held.time <= last]
        return 200, "".join(" ".join(map(str, held)) + "\n" for held in found), {"outbackcdx-urlkey": canonical(url)}

    def _change(self, body, deleting, skip_bad):
        """A batch is taken whole or not at all. A record replaces or deletes whichever has its key."""
        batch = []
        for line in re.split(r"\r\n?|\n", body.removesuffix("\n")) if body else ():
            try:
                batch += [] if line.startswith(" CDX") else [Held.read(line)]
            except ValueError:
                if deleting or not skip_bad:
                    return 400, f"At line: {line}\njava.lang.NumberFormatException\n", {}
        with self._lock:
            if self._held is None and deleting:
                return 500, "java.lang.NullPointerException\n", {}
            self._held = self._held or {}
            for held in batch:
                if self.version < 4:
                    held = held._replace(filename=held.filename.encode("ascii", "replace").decode())
                key = (held.key, held.time, *((held.filename, held.offset) if self.version >= 4 else ()))
                if deleting:
                    self._held.pop(key, None)
                else:
                    self._held[key] = held
        return 200, f"{'Deleted' if deleting else 'Added'} {len(batch)} records\n", {}


@contextmanager
def outbackcdx(version=3, token=None):
    """Index version 3, the default, has one record for a key and second. With `token`, a change needs it."""
    mock = Server(version, token)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            status, text, headers = mock.answer(self.command, self.path, self.headers.get("Authorization", ""), body)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    class Listener(ThreadingHTTPServer):
        request_queue_size = 64

    with Listener(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}/kb"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
