"""WARC file names: COLLECTION-SERIES-TIME-SERIAL-PROCESS~HOST.warc.gz."""

import os
import re
import socket
import time

from socialcrawl.util import times

_SERIES = re.compile(r"-(api|web|views|metadata|copies)-\d{17}-\d+-\d+~")
COPIES = "copies"  # revisits that were made whole
WEB_SERIES = ("web", COPIES)


def new_name(collection: str, series: str, serial: int) -> str:
    host = re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname())
    return f"{collection}-{series}-{times.digits17(time.time())}-{serial:05}-{os.getpid()}~{host}.warc.gz"


def series_of_file(name: str) -> str:
    found = _SERIES.findall(name)
    return found[-1] if found else ""


def time_of_file(name: str) -> str:
    """When it was begun, as 17 digits."""
    found = re.findall(r"-(\d{17})-\d+-\d+~", name)
    return str(found[-1]) if found else ""


def is_private(name: str) -> bool:
    """API replies hold bystanders, and the metadata WARC holds the log that names them."""
    return series_of_file(name) in ("api", "metadata")
