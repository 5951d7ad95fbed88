"""Fails any lookup or connection that would leave loopback. The tests put this on every Python's path."""

import ipaddress
import os
import sys


def check(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        local = host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = False
    if not local:
        with open(os.environ["LOOPBACK_VIOLATIONS"], "a") as log:
            log.write(f"{host}\n")
        raise OSError(f"the tests may not reach {host}")


def audit(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        check(arguments[0])
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        check(arguments[1][0])


def guard_uvloop():
    """It connects from C, where no audit event is raised."""
    try:
        import uvloop
    except ImportError:
        return
    connect = uvloop.Loop.create_connection

    def guarded(loop, factory, host=None, *arguments, **options):
        check(host)
        return connect(loop, factory, host, *arguments, **options)

    uvloop.Loop.create_connection = guarded


if "LOOPBACK_VIOLATIONS" in os.environ:
    sys.addaudithook(audit)
    guard_uvloop()
