"""Runs in pywb's own Python. Both of pywb's ports answer only to a secret, so that nobody gets past the login.

It reads the secret from standard input, prints its port, and ends when that input is closed.
"""

import os
import secrets
import sys
from typing import Any

from gevent import monkey

monkey.patch_all()

import gevent.select  # noqa: E402
from gevent.pywsgi import WSGIServer  # noqa: E402
from pywb.apps import frontendapp  # noqa: E402
from pywb.utils.geventserver import GeventServer, RequestURIWSGIHandler  # noqa: E402
from pywb.warcserver.index.indexsource import FileIndexSource  # noqa: E402

PREFIX = f"/{sys.stdin.readline().strip()}"


def guarded(application: Any) -> Any:
    def answer(environ: dict[str, Any], start_response: Any) -> Any:
        if not secrets.compare_digest(environ["PATH_INFO"][: len(PREFIX)].encode(), PREFIX.encode()):
            start_response("403 Forbidden", [("Content-Length", "0")])
            return []
        for name in environ.keys() & {"PATH_INFO", "REQUEST_URI"}:
            environ[name] = environ[name].removeprefix(PREFIX)
        return application(environ, start_response)

    return answer


def with_its_warc(lines: Any) -> Any:
    """The index also has the lines of API calls, which name bystanders. Their WARCs are not linked here."""
    return (line for line in lines if os.path.lexists(f"warcs/{line.get('filename')}"))


load_index = FileIndexSource.load_index
FileIndexSource.load_index = lambda source, params: with_its_warc(load_index(source, params))
frontendapp.GeventServer = lambda application, port: GeventServer(guarded(application), port, "127.0.0.1")
for name in ("REPLAY_API", "CDX_API"):
    url = getattr(frontendapp.FrontEndApp, name)
    setattr(frontendapp.FrontEndApp, name, url.replace("localhost:%s", f"127.0.0.1:%s{PREFIX}"))

server = WSGIServer(("127.0.0.1", 0), guarded(frontendapp.FrontEndApp()), handler_class=RequestURIWSGIHandler, log=None)
server.start()
print(server.server_port, flush=True)
os.dup2(2, 1)  # pywb prints at each request, and would block once the pipe is full
gevent.select.select([sys.stdin], [], [])
os._exit(0)
