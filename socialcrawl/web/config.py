"""serve.toml: what only someone with the server's files may decide."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field

from socialcrawl.collection.folder import read_settings
from socialcrawl.util.errors import InputError

FILE = "serve.toml"
Origin = Annotated[str, Meta(pattern=r"\A(https?://[a-z0-9.-]+(:\d+)?/?)?\Z")]


class Target(Struct, forbid_unknown_fields=True):
    """As `merge` takes them."""

    target: str
    folder: str = ""
    index: str = ""
    keys: str = ""


class Mail(Struct, forbid_unknown_fields=True):
    host: str = ""
    port: Annotated[int, Meta(ge=1, le=65535)] = 587
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str = ""
    sender: str = "socialcrawl@localhost"


class Oai(Struct, forbid_unknown_fields=True):
    name: str = "socialcrawl"
    email: str = ""
    domain: Annotated[str, Meta(pattern=r"\A[a-zA-Z][a-zA-Z0-9-]*(\.[a-zA-Z][a-zA-Z0-9-]*)+\Z")] = "socialcrawl.invalid"


class Config(Struct, forbid_unknown_fields=True):
    url: Origin = ""
    replay_url: Origin = ""
    upload_mb: Annotated[int, Meta(ge=1)] = 2000
    disk_free_percent: Annotated[float, Meta(ge=0, le=100)] = 10
    targets: dict[str, Target] = {}
    mail: Mail = field(default_factory=Mail)
    oai: Oai = field(default_factory=Oai)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def load_config(root: Path, host: str, port: int) -> Config:
    path = root / FILE
    try:
        config = msgspec.convert(read_settings(path)[1] if path.exists() else {}, Config)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}".replace("`$.", "`")) from None
    if bool(config.url) != bool(config.replay_url):
        raise InputError(f"{path}: give both url and replay_url")
    if not _is_loopback(host) and not all(url.startswith("https:") for url in (config.url, config.replay_url)):
        raise InputError(f"--host {host} needs a TLS proxy: put its https addresses in {path}, as url and replay_url")
    if not config.url and host not in ("127.0.0.1", "localhost"):
        raise InputError(f"--host {host} needs url and replay_url in {path}")
    # Cookies do not tell ports apart, so replay needs a host name of its own.
    config.url = config.url.rstrip("/") or f"http://127.0.0.1:{port}"
    config.replay_url = config.replay_url.rstrip("/") or f"http://localhost:{port}"
    own, other = (f".{urlsplit(url).hostname}" for url in (config.url, config.replay_url))
    if own.endswith(other) or other.endswith(own):
        raise InputError(
            f"{path}: replay_url needs a host name of its own, which is neither above nor below that of url"
        )
    if urlsplit(config.url).scheme != urlsplit(config.replay_url).scheme:
        raise InputError(f"{path}: url and replay_url must both be https, or both http")
    return config
