"""Fails any lookup or connection that would leave loopback, while LOOPBACK_VIOLATIONS names a file to log it in.

Other tools' Pythons load this too, so it needs only the standard library.
"""

import ipaddress
import os
import sys
from typing import Any

LOG = "LOOPBACK_VIOLATIONS"


def check(host: Any) -> None:
    if LOG not in os.environ:
        return
    host = host.decode() if isinstance(host, bytes) else host
    try:
        local = host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = False
    if not local:
        with open(os.environ[LOG], "a") as log:
            log.write(f"{host}\n")
        raise OSError(f"the tests may not reach {host}")


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        check(arguments[0])
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        check(arguments[1][0])


def guard_uvloop() -> None:
    """It looks names up and connects from C, where no audit event is raised."""
    try:
        import uvloop
    except ImportError:
        return
    loop_class: Any = uvloop.Loop
    connect, look_up, connect_socket = loop_class.create_connection, loop_class.getaddrinfo, loop_class.sock_connect

    def create_connection(loop: Any, factory: Any, host: Any = None, *arguments: Any, **options: Any) -> Any:
        check(host)
        return connect(loop, factory, host, *arguments, **options)

    def getaddrinfo(loop: Any, host: Any, *arguments: Any, **options: Any) -> Any:
        check(host)
        return look_up(loop, host, *arguments, **options)

    def sock_connect(loop: Any, sock: Any, address: Any) -> Any:
        audit("socket.connect", (sock, address))
        return connect_socket(loop, sock, address)

    loop_class.create_connection, loop_class.getaddrinfo, loop_class.sock_connect = (
        create_connection,
        getaddrinfo,
        sock_connect,
    )


def install() -> None:
    # An audit hook cannot be removed, and this file is loaded under two names, so the mark is kept on `sys`.
    if not hasattr(sys, "loopback_guard"):
        sys.loopback_guard = True  # type: ignore[attr-defined]
        sys.addaudithook(audit)
        guard_uvloop()


if LOG in os.environ:
    install()
