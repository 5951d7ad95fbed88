"""Timing whole processes, and the loopback servers that they crawl."""

import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
CONTACT = ["--contact", "https://example.org/crawl"]
NO_PAUSE = ["--set", "politeness.max_delay=0"]
NO_BROWSER = ["--set", "web.browser=never"]


@dataclass
class Timing:
    seconds: float
    cpu: float
    megabytes: float  # peak, of the largest process
    written: float = 0  # MB that it passed to write()
    stored: float = 0  # MB that the disk took meanwhile, from any process


def start(command, env=None, cwd=None):
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return subprocess.Popen(
        [str(word) for word in command],
        env=environment | (env or {}),
        cwd=cwd,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def disk_megabytes():
    """Written so far to the disk of the temporary folder. NaN if it has none of its own, as in a container.

    A process's own count will not do: the kernel books a whole folio, of up to 2 MB, for each page that is changed.
    """
    os.sync()
    device = os.stat(tempfile.gettempdir()).st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
    return int(counters.read_text().split()[6]) * 512 / 1e6 if counters.exists() else math.nan


def timed(command, env=None, cwd=None, ok=(0, 3)):
    """GNU time reports the command's own peak; a child of this process would start with ours."""
    report = Path(f"/tmp/socialcrawl-time-{os.getpid()}")
    before = disk_megabytes()  # its sync also keeps this command from paying for what the last one wrote
    began = time.perf_counter()
    process = start(["/usr/bin/time", "-o", report, "-f", "%U %S %M", *command], env, cwd)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its counters last until it is reaped
    seconds = time.perf_counter() - began
    written = int(Path(f"/proc/{process.pid}/io").read_text().split("wchar:")[1].split()[0])
    status = process.wait()
    user, system, peak = map(float, report.read_text().splitlines()[-1].split())
    report.unlink()
    if status not in ok:
        raise SystemExit(f"exit {status}: {' '.join(map(str, command))}")
    return Timing(seconds, user + system, peak / 1024, written / 1e6, disk_megabytes() - before)


def middle(timings):
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def median(run, repeats=3):
    return middle([run() for _ in range(repeats)])


def socialcrawl(*arguments):
    return [BIN / "socialcrawl", *arguments]


def peer(environment, program):
    return ROOT / ".tools" / environment / "bin" / program


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def report(name, timing, against=None, note=""):
    ratio = f"{against.seconds / timing.seconds:6.2f}x" if against else " " * 7
    print(f"{name:<52}{timing.seconds:8.2f} s {timing.megabytes:6.0f} MB {ratio}  {note}", flush=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def await_port(port, host="127.0.0.1"):
    for _ in range(500):
        with socket.socket() as probe:
            if probe.connect_ex((host, port)) == 0:
                return
        time.sleep(0.02)
    raise SystemExit("the server did not start")


@contextmanager
def endless_web(log, *options):
    """See server.py. Gives the arguments that map every host to it."""
    port = free_port()
    with start([sys.executable, Path(__file__).with_name("server.py"), port, log, *options]) as server:
        try:
            await_port(port)
            yield ["--connect-to", f"::127.0.0.1:{port}"]
        finally:
            server.terminate()


def status_kb(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])
