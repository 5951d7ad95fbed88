"""Turns the JSON of earlier formats into today's, for the store, the journals and the WARCs' provenance.

Format 1 had one kind of target, and wrote keys and seeds as words with spaces between them.
"""

from typing import Any

Json = dict[str, Any]


def _ref(text: str) -> Json:
    if text.startswith(("http://", "https://")):
        return {"platform": "web", "kind": "page", "value": text}
    return dict(zip(("platform", "kind", "value"), text.split(" ", 2), strict=True))


def _key(text: str) -> list[str]:
    return text.split(" ", 1)


def target(old: Json) -> Json:
    def kept(*names: str) -> Json:
        return {name: old[name] for name in names if name in old}

    post = _key(old["post"]) if "post" in old else None
    new = {"trail": [_ref(old["seed"]), old.get("hops", ""), old.get("via", ""), post, old.get("depth", 0)]}
    if "origin" in old:
        return {"type": "robots", "url": old["value"], **new, **kept("tries", "origin")}
    if old["platform"] == "web":
        return {"type": "page", "url": old["value"], **new, **kept("tries", "left", "judged", "once")}
    call = {"ref": kept("platform", "kind", "value"), **new, **kept("tries", "waits", "window", "paging")}
    if old.get("audit"):
        return {"type": "audit", **call}
    if "link" in old:
        call["stands_for"] = [old["link"], old.get("judged", False)]
    if old["kind"] == "account":
        return {"type": "lookup", **call, **kept("then", "listed")}
    return {"type": "call", **call, **kept("account", "languages")}


def entry(old: Json) -> Json:
    new = old | {"target": target(old["target"])}
    if new.pop("withheld", False):
        new["unfollowed"] = True
    return new


def held_post(old: Json) -> Json:
    new = old | {"seed": _ref(old["seed"]), "source": _ref(old["source"]), "lists": [*map(_ref, old.get("lists", ()))]}
    post = old["post"]
    if post.get("repost_of") and post.get("mentions"):  # a repost named its original's author first
        new["post"] = post | {"repost_author": post["mentions"][0]}
    return new


def held_account(old: Json) -> Json:
    return old | {"seed": _ref(old["seed"])} if "seed" in old else old


def post_alias(old: list[str]) -> list[Any]:
    return [*map(_key, old)]


def row_with_post(old: list[Any]) -> list[Any]:
    """A row of `audited`, whose second field names a post."""
    return [old[0], _key(old[1]), *old[2:]]


def provenance(old: Json) -> Json:
    return old | {"job": old["job"] | {"targets": [*map(target, old["job"]["targets"])]}}


def event(old: Json) -> Json:
    if old["event"] == "outcome":
        return old | {"entry": entry_with_outcome(entry(old["entry"]) if old["v"] == 1 else old["entry"])}
    if old["event"] == "gap" and old["v"] == 1:
        return old | {"target": target(old["target"])}
    return old


_BEYOND_MENDING = ("cap", "expired", "withheld", "unreadable", "disconnected")
_ELSEWHERE = ("already covered", "not fetched as a page", "crawled as a web page")


def entry_with_outcome(old: Json) -> Json:
    """Format 3 states an entry's outcome, and takes no entry for captured that does not."""
    new = {name: value for name, value in old.items() if name not in ("carry", "captured", "gaps")}
    target, status, note = old["target"], old.get("status", 0), old.get("note", "")
    gaps = [gap for gap in old.get("gaps", ()) if gap["cause"] != "refused"]
    if not old.get("verdict", [True])[0] or note == "the seed was removed":
        new["outcome"] = "refused"
    elif "url" in target and status >= 400 and not gaps:
        gaps = [{"cause": "gone" if status in (404, 410) else "failed", "detail": f"HTTP {status}"}]
    elif note.startswith(_ELSEWHERE) or (status > 0 and not note and not old.get("carry") and "queue" not in old):
        new["outcome"] = "captured"
    elif note and not gaps and "ref" in target:
        gaps = [{"cause": "unavailable", "detail": note}]
    # A call that was given up is bought only on request.
    given_up = "ref" in target and "outcome" not in new and not old.get("carry")
    new["gaps"] = [gap | {"final": gap["cause"] in _BEYOND_MENDING, "on_request": given_up} for gap in gaps]
    return new | {"captured": old["harvest"] if old.get("captured") else ""}


def unread_file(old: Json) -> Json:
    """Format 4 keeps history, which must be read from the WARCs that are there."""
    return old | {"unread": 2}


def unlisted_file(old: Json) -> Json:
    """Format 5 keeps appearances. A withdrawal reads those of earlier WARCs when it needs them."""
    return old | {"unlisted": True}
