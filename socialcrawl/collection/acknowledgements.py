"""The gaps that a curator has acknowledged. The truth is in records/, so it survives a rebuild."""

from typing import NamedTuple

from socialcrawl.collection.folder import Collection


class Acknowledgement(NamedTuple):
    time: str
    operator: str
    reason: str

    def __str__(self) -> str:
        return f"{self.time[:10]} by {self.operator}" + (f": {self.reason}" if self.reason else "")


def acknowledgements(collection: Collection) -> dict[str, Acknowledgement]:
    """By the gap's id."""
    standing: dict[str, Acknowledgement] = {}
    for event in collection.events("acknowledge", "reopen"):
        for id in event["gaps"]:
            if event["event"] == "acknowledge":
                standing[id] = Acknowledgement(event["time"], event["operator"], event["reason"])
            else:
                standing.pop(id, None)
    return standing
