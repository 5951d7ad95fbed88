"""Starts the web application behind waitress, and keeps it running until a signal comes."""

import gc
import logging
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.handlers.wsgi import WSGIHandler
from waitress.server import create_server

from socialcrawl.collection.desk_files import server_log
from socialcrawl.fetch.routes import parse_connect_to
from socialcrawl.publish.replay import find_pywb
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import BusyError, InputError, SocialcrawlError
from socialcrawl.util.signs import try_lock
from socialcrawl.util.terminal import say
from socialcrawl.web.config import load_config
from socialcrawl.web.django_setup import set_up_django
from socialcrawl.web.served import ServedSet
from socialcrawl.web.sizes import LimitedChannel

_THREADS = 8


def _prepared(root: Path, host: str, port: int, connect_to: tuple[str, ...] = (), pywb: str | None = None) -> ServedSet:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder. Name a collection, a folder of collections, or an empty folder")
    served = ServedSet(root.resolve(), load_config(root, host, port), connect_to, pywb)
    served.folder.mkdir(mode=0o700, exist_ok=True)
    return served


def _log_only_faults() -> None:
    """A refusal quotes what was asked for, and anyone could fill the log with those."""
    logging.getLogger("django.request").addFilter(
        lambda record: bool(record.exc_info) and record.levelno >= logging.ERROR
    )
    logging.getLogger("django.security").setLevel(logging.CRITICAL)
    logging.getLogger("waitress").setLevel(logging.ERROR)


def password_link(root: Path, host: str, port: int, name: str) -> str:
    """For a user who is locked out. The server may be running."""
    set_up_django(_prepared(root, host, port))
    from socialcrawl.web.pages.login import link_for_name  # Django's models can be imported only now

    return link_for_name(name)


def serve(root: Path, host: str, port: int, connect_to: tuple[str, ...], pywb: str | None) -> None:
    parse_connect_to(connect_to)
    find_pywb(pywb)
    served = _prepared(root, host, port, connect_to, pywb)
    with ExitStack() as stack:
        if not try_lock(stack.enter_context((served.folder / "lock").open("wb"))):
            raise BusyError(f"{served.root} is being served already")
        # Uploads pass through here. They may be large, and hold what is private.
        shutil.rmtree(served.folder / "tmp", ignore_errors=True)
        (served.folder / "tmp").mkdir()
        tempfile.tempdir = str(served.folder / "tmp")
        log_to(server_log(served.root))
        _log_only_faults()
        set_up_django(served)
        _run(served, host, port)


def _run(served: ServedSet, host: str, port: int) -> None:
    from socialcrawl.web.pages.login import first_link  # Django's models can be imported only now
    from socialcrawl.web.watcher import watcher

    try:
        server: Any = create_server(
            WSGIHandler(),
            host="127.0.0.1" if host == "localhost" else host,
            port=port,
            threads=_THREADS,
            connection_limit=500,
            asyncore_use_poll=True,
            url_scheme=urlsplit(served.config.url).scheme,
            ident="socialcrawl",
        )
    except (OSError, ValueError) as error:
        raise SocialcrawlError(f"cannot listen on {host}, port {port}: {error}") from None
    server.channel_class = LimitedChannel
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    say(f"Serving {served.root} at {served.config.url}/ (Ctrl-C stops the server, but no harvest)")
    if link := first_link():
        say(f"Make the first administrator here. The link works once: {link}")
    gc.freeze()
    watcher.start()
    try:
        with suppress(KeyboardInterrupt):
            server.run()
    finally:
        watcher.close()
