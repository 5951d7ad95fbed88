"""The key that pywb looks a URL up by: `dk,kb)/path?a=1&b=2`.

The rules are Google Safe Browsing's, then the Internet Archive's. Where pywb departs from them so do we, because a
capture under any other key is never replayed.
"""

import re
from stringprep import in_table_b1
from urllib.parse import unquote_to_bytes

_OCTET = r"(?:1?[1-9]?\d|2[0-4]\d)"
# URLs that canonicalising can only turn round and put in lower case.
_PLAIN = re.compile(
    rf"https?://(?:www\.)?(?!www)((?:[a-z0-9-]{{1,63}}\.)+[a-z]{{2,63}}|(?<=/)(?:{_OCTET}\.){{3}}{_OCTET})"
    r"(:[1-9]\d{3}|:[1-5]\d{4})?((?:/[\w@~-][\w@~.:,-]*)*)/?",
    re.ASCII,
)
_SCHEME = re.compile(rb"[a-zA-Z][a-zA-Z0-9+.-]*:")
_DOUBLED_SCHEME = re.compile(rb"(?:https?://)+(?=https?://)")
_PARTS = re.compile(rb"([^:]*):(?://([^/?#]*))?([^?#]*)\??([^#]*)")
_DEFAULT_PORTS = {b"http": 80, b"https": 443}
_WWW = re.compile(rb"www\d*\.")
_DOTTED_NUMBER = re.compile(rb"[1-9]\d*(?:\.\d+){1,3}|0[0-7]*(?:\.[0-7]+){1,3}")
_IDNA_DOT = re.compile("[.\u3002\uff0e\uff61]")
_ESCAPE = re.compile(rb"%[0-9a-fA-F]{2}")
_UNSAFE = re.compile(rb'[^!"$&-~]')
_ESCAPED = {bytes([byte]): b"%%%02x" % byte for byte in range(256)}
# ASP.NET's sessions without cookies, in the new form and the old.
_SESSION_FOLDERS = (re.compile(rb"\((?:[a-z]\([0-9a-z]{24}\))+\)"), re.compile(rb"\([0-9a-z]{24}\)"))
_SESSION_ARGUMENTS = [
    re.compile(rb".*(%s(?:&|$))" % argument)
    for argument in (
        rb"jsessionid=[0-9a-z]{32}",
        rb"phpsessid=[0-9a-z]{32}",
        rb"sid=[0-9a-z]{32}",
        rb"aspsessionid[a-z]{8}=[a-z]{24}",
    )
]


def index_key(url: str) -> str:
    """Any text has a key, and none holds a space. A URL that pywb cannot look up is its own key."""
    if plain := _PLAIN.fullmatch(url):
        return f"{','.join(plain[1].split('.')[::-1])}{plain[2] or ''}){plain[3].lower() or '/'}"
    if not url.startswith("filedesc"):  # an ARC file's header
        try:
            return _key(url.encode()).decode() if url else "-"
        except ValueError:
            pass
    return url.replace(" ", "%20")


def _key(url: bytes) -> bytes:
    url = url.strip().translate(None, b"\t\r\n")
    if url and not _SCHEME.match(url):
        url = b"http://" + url
    if doubled := _DOUBLED_SCHEME.match(url):
        url = url[doubled.end() :]
    parts = _PARTS.match(url)
    if parts is None:
        raise ValueError("only white space")
    scheme, authority, path, query = parts.groups(b"")
    host, port = _host_and_port(authority)
    if not host and scheme.startswith(b"http"):  # too few slashes, or too many
        host, _, rest = path.lstrip(b"/").partition(b"/")
        path = path and b"/" + rest
    host, path = _host(host), _unescape(path)
    if scheme != b"dns" and (www := _WWW.match(host)):
        host = host[www.end() :]
    path = _without_session_folder(_escape(_resolved(path) if host else path))
    if path != b"/":
        path = path.removesuffix(b"/")
    if query := _query(query):
        path = (path or b"/") + b"?" + query
    if not host:
        return scheme + b":" + path
    shown_port = b":%d" % port if port and port != _DEFAULT_PORTS.get(scheme.lower()) else b""
    return b",".join(host.split(b".")[::-1]) + shown_port + b")" + path


def _host_and_port(authority: bytes) -> tuple[bytes, int]:
    address = authority.rstrip(b":").rpartition(b"@")[2]
    if b"[" in address:
        host, _, rest = address.partition(b"[")[2].partition(b"]")
        port = rest.partition(b":")[2]
    else:
        host, _, port = address.partition(b":")
    if port and not (port.isdigit() and int(port) < 65536):
        raise ValueError("not a port")
    return host, int(port or 0)


def _host(host: bytes) -> bytes:
    host = _unescape(host)
    if not host.isascii():
        host = _punycode(host.decode(errors="ignore"), otherwise=host)
    host = host.replace(b"..", b".").strip(b".")
    return _ipv4(host) or _escape(host)


def _punycode(name: str, otherwise: bytes) -> bytes:
    # The codec takes quadratic time over a label before it finds that it is too long.
    if any(len(label) - sum(map(in_table_b1, label)) > 255 for label in _IDNA_DOT.split(name)):
        return otherwise
    try:
        return name.encode("idna")
    except UnicodeError:
        return otherwise


def _ipv4(host: bytes) -> bytes | None:
    """The usual spelling of an address that is written as one number, in octal or with parts left out."""
    if host.isdigit():
        address = int(host[-32:]) % 2**32  # earlier digits cannot change the remainder
    elif _DOTTED_NUMBER.fullmatch(host):
        try:
            *first, last = (int(part, 8 if part.startswith(b"0") else 10) for part in host.split(b"."))
        except ValueError:
            return None
        if max(first) > 255 or last >= 256 ** (4 - len(first)):
            return None
        address = int.from_bytes(bytes(first).ljust(4, b"\0")) + last
    else:
        return None
    return b"%d.%d.%d.%d" % tuple(address.to_bytes(4))


def _unescape(text: bytes) -> bytes:
    """Undo escapes until none is left."""
    if b"%" not in text:
        return text
    text = unquote_to_bytes(text)
    if not _ESCAPE.search(text):
        return text
    done = bytearray()
    for byte in text:  # a pass for each level would be quadratic on %252525...
        done.append(byte)
        while len(done) > 2 and done[-3] == ord("%") and _ESCAPE.match(done[-3:]):
            done[-3:] = [int(done[-2:], 16)]
    return bytes(done)


def _escape(text: bytes) -> bytes:
    """It also puts the text in lower case."""
    return _UNSAFE.sub(lambda unsafe: _ESCAPED[unsafe[0]], text).lower()


def _resolved(path: bytes) -> bytes:
    """Unlike in a browser, empty segments go, and a `..` with nothing before it stays."""
    kept: list[bytes] = []
    for segment in path.split(b"/")[1:]:
        if segment == b".." and kept:
            kept.pop()
        elif segment != b".":
            kept.append(segment)
    return b"/" + b"/".join(filter(None, kept))


def _without_session_folder(path: bytes) -> bytes:
    """Drop the last session id of each form that has an .aspx page below it."""
    if b"/(" not in path:
        return path
    segments = path.split(b"/")
    for form in _SESSION_FOLDERS:
        page_below = False
        for number in range(len(segments) - 1, 1, -1):
            name, question, _ = segments[number].partition(b"?")
            page_below = page_below and not question
            if (page_below or b".aspx" in name[1:]) and form.fullmatch(segments[number - 1]):
                del segments[number - 1]
                break
            page_below = page_below or b".aspx" in name
    return b"/".join(segments)


def _query(query: bytes) -> bytes:
    query = _escape(_unescape(query))
    if b"sid=" in query or b"sessionid" in query:
        for session in _SESSION_ARGUMENTS:
            if found := session.match(query):
                query = query[: found.start(1)] + query[found.end(1) :]
    arguments = query.split(b"&")
    if b"&cftoken=" in query:
        _drop_coldfusion_session(arguments)
    return b"&".join(sorted(arguments, key=lambda argument: argument.partition(b"=")))


def _drop_coldfusion_session(arguments: list[bytes]) -> None:
    """The last `cfid=...&cftoken=...` goes. What stood before `cfid` runs into the next argument."""
    for number in range(len(arguments) - 2, -1, -1):
        before, found, _ = arguments[number][:-1].rpartition(b"cfid=")
        if found and arguments[number + 1][:-1].startswith(b"cftoken="):
            arguments[number : number + 3] = [before + b"".join(arguments[number + 2 : number + 3])]
            return
