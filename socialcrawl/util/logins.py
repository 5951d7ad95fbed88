"""Logins to CDX servers. Each is tied to its server, so that naming another server never gives it away."""

import os
import re
from base64 import b64encode
from urllib.parse import unquote_to_bytes

from socialcrawl.util.errors import InputError

VARIABLE = "SOCIALCRAWL_CDX_LOGINS"
_ADDRESS = re.compile(r"(https?://)(?:([^/?#]*)@)?((?:\[[^\]/@]+\]|[^/?#:@\s]+)(?::\d+)?)([/?][^@]*)?")
_named: dict[str, str] = {}  # on the command line, by origin; workers inherit them by the fork


def is_server(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _split(address: str, what: str) -> tuple[str, str, str]:
    """The origin, the login and the rest."""
    found = _ADDRESS.fullmatch(address)
    if not found or not re.fullmatch("[!-~]*", found[2] or ""):  # it is not shown, as any part may be the secret
        raise InputError(
            f"{what} must read http(s)://HOST, with USER:PASSWORD@ or TOKEN@ before the host if it needs a login;"
            " percent-encode all but letters and digits in a password"
        )
    return found[1] + found[3].lower(), found[2] or "", found[4] or ""


def without_login(source: str) -> str:
    """Fit to show and to store. The login holds for the rest of this command. A path comes back as it is."""
    if not is_server(source):
        return source
    origin, login, _ = _split(source, "the address of a CDX server")
    if login:
        _named[origin] = login
    return source.replace(f"{login}@", "", 1) if login else source


def authorization(url: str) -> dict[str, str]:
    """The header for this server, if it has a login."""
    entries = (_split(entry, f"each entry of {VARIABLE}") for entry in os.environ.get(VARIABLE, "").split())
    logins = {origin: login for origin, login, _ in entries} | _named
    if not (login := logins.get(_split(url, "the address of a CDX server")[0])):
        return {}
    return {
        "Authorization": f"Basic {b64encode(unquote_to_bytes(login)).decode()}" if ":" in login else f"Bearer {login}"
    }
