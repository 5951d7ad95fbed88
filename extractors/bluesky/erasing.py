"""Takes erased posts and accounts out of a reply or a Jetstream event."""

from typing import Any

from socialcrawl.plugin import Erased, pruned

from .replies import Json, repost_id, type_of

_NOT_FOUND = "app.bsky.embed.record#viewNotFound"


def erase(body: bytes, erased: Erased) -> bytes:
    def is_post(view: Any) -> bool:
        """Or a list or a feed of an erased account."""
        uri = view.get("uri") if isinstance(view, dict) else None
        if not isinstance(uri, str) or not uri.startswith("at://"):
            return False
        return erased.post(uri) or erased.account(uri.split("/")[2])

    def is_profile(view: Any) -> bool:
        return isinstance(view, dict) and "handle" in view and erased.account(view.get("did"))

    def is_event(event: Json) -> bool:
        commit = event.get("commit") or event
        uri = f"at://{event['did']}/{commit.get('collection')}/{commit.get('rkey')}"
        return erased.account(event["did"]) or erased.post(uri)

    def is_repost(item: Json) -> bool:
        by = (item.get("reason") or {}).get("by") or {}
        return bool(by) and (is_profile(by) or erased.post(repost_id(by.get("did", ""), item["post"]["uri"])))

    def change(value: Json) -> Json | None:
        if is_profile(value) or is_profile(value.get("subject")):
            return None
        if "did" in value and ("time_us" in value or "seq" in value):
            return None if is_event(value) else value
        if isinstance(value.get("post"), dict) and (is_post(value["post"]) or is_repost(value)):
            return _thread_without_post(value)
        if not (value.keys() & {"author", "creator"} and is_post(value)):  # a mere reference is another's own record
            return value
        is_quoted = "value" in value or type_of(value).startswith("record#")
        return {"$type": _NOT_FOUND, "uri": value["uri"], "notFound": True} if is_quoted else None

    return pruned(body, change)


def _thread_without_post(node: Json) -> Json | None:
    """What stands above and below it stays."""
    around = {key: node[key] for key in ("parent", "replies") if node.get(key)}
    return {"$type": "app.bsky.feed.defs#notFoundPost", "notFound": True, **around} if around else None
