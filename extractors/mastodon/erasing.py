"""Takes erased statuses and accounts out of a reply or a stream's event."""

from socialcrawl.plugin import Erased, pruned

from .replies import Json, names_of


def erase(body: bytes, erased: Erased) -> bytes:
    def change(value: Json) -> Json | None:
        if isinstance(payload := value.get("payload"), str) and payload.startswith("{"):
            kept = erase(payload.encode(), erased)
            return value | {"payload": kept.decode()} if kept else None
        if "account" in value and "uri" in value:
            return None if erased.post(value["uri"]) else value
        if "username" in value and "display_name" in value:  # a mention has none
            id, _ = names_of(value, value.get("url") or value.get("uri") or "")
            return None if erased.account(id) else value
        return value

    return pruned(body, change)
