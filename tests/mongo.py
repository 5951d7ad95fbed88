"""A real mongod on loopback, and a record of what commands send to it. The benchmark uses both too."""

import json
import os
import subprocess
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import bson
import pymongo
from harness import free_port, listening, tool, until


@contextmanager
def replica_set(folder, *options):
    """Of one member. Gives its port."""
    port = free_port()
    command = [tool("mongod", "mongo"), "--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port)]
    command += ["--replSet", "rs", "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: listening(port), timeout=120)
            with pymongo.MongoClient("127.0.0.1", port, directConnection=True) as client:
                members = [{"_id": 0, "host": f"127.0.0.1:{port}"}]
                client.admin.command("replSetInitiate", {"_id": "rs", "members": members})
                until(lambda: client.admin.command("hello")["isWritablePrimary"], timeout=120)
            yield port
        finally:
            server.kill()


@dataclass
class Trip:
    name: str
    table: str
    process: int
    transaction: str
    sent: int  # bytes of BSON
    written: dict[str, int]  # the size of each document, by its key
    deleted: int
    received: int = 0


class _Recorder(pymongo.monitoring.CommandListener):
    def __init__(self, path):
        self._path, self._begun = path, {}

    def started(self, event):
        command, name = event.command, event.command_name
        rows = [*command.get("documents", ()), *(update["u"] for update in command.get("updates", ()))]
        self._begun[event.request_id] = Trip(
            name,
            command[name] if isinstance(command[name], str) else "",
            os.getpid(),
            f"{command['lsid']['id'].hex()} {command['txnNumber']}" if "autocommit" in command else "",
            len(bson.encode(command)),
            {row.get("_id", ""): len(bson.encode(row)) for row in rows},
            sum(len(delete["q"]["_id"]["$in"]) for delete in command.get("deletes", ())),
        )

    def succeeded(self, event):
        self._note(event, len(bson.encode(event.reply)))

    def failed(self, event):
        self._note(event, 0)

    def _note(self, event, received):
        trip = self._begun.pop(event.request_id)
        with self._path.open("ab", buffering=0) as out:
            out.write(json.dumps(asdict(trip) | {"received": received}).encode() + b"\n")


def record_trips(path):
    """In the process that runs the command."""
    pymongo.monitoring.register(_Recorder(path))


def read_trips(path):
    return [Trip(**json.loads(line)) for line in path.read_bytes().splitlines()]


def commits_in(trips):
    """The round trips of each transaction that came as far as its commit."""
    found = defaultdict(list)
    for trip in trips:
        found[trip.transaction].append(trip)
    return [each for name, each in found.items() if name and each[-1].name == "commitTransaction"]
