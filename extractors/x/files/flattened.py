"""Undoes `twarc2 flatten`, which writes each post with its joins in place."""

from ..replies import Json

_OF_A_MENTION = ("start", "end", "username", "id")
_OF_A_POINT = ("place_id", "coordinates")


def is_flattened(body: Json) -> bool:
    return "text" in body and isinstance(body.get("id"), str) and "user" not in body


def page_of(post: Json) -> Json:
    includes: dict[str, dict[str, Json]] = {name: {} for name in ("tweets", "users", "media", "places", "polls")}

    def keep(kind: str, item: Json | None, key: str = "id") -> None:
        if item and key in item:  # a join that failed leaves it empty
            includes[kind].setdefault(item[key], item)

    def bare(joined: Json) -> Json:
        tweet = {key: value for key, value in joined.items() if key not in ("__twarc", "type", "matching_rules")}
        keep("users", tweet.pop("author", None))
        keep("users", tweet.pop("in_reply_to_user", None))
        if mentions := (tweet.get("entities") or {}).get("mentions"):
            for each in (each for each in mentions if "name" in each):
                keep("users", {key: value for key, value in each.items() if key not in ("start", "end")})
            tweet["entities"] = tweet["entities"] | {"mentions": [_only(each, _OF_A_MENTION) for each in mentions]}
        if attached := tweet.get("attachments"):
            for medium in attached.get("media") or ():
                keep("media", medium, "media_key")
            keep("polls", attached.get("poll"))
            tweet["attachments"] = {key: value for key, value in attached.items() if key not in ("media", "poll")}
        if geo := tweet.get("geo"):
            keep("places", {key: value for key, value in geo.items() if key not in _OF_A_POINT})
            tweet["geo"] = _only(geo, _OF_A_POINT)
        if others := tweet.get("referenced_tweets"):
            for other in (other for other in others if "text" in other):
                keep("tweets", bare(other))
            tweet["referenced_tweets"] = [_only(other, ("type", "id")) for other in others]
        return tweet

    data = [bare(post)]
    return {"data": data, "includes": {name: [*items.values()] for name, items in includes.items() if items}}


def _only(value: Json, keys: tuple[str, ...]) -> Json:
    return {key: value[key] for key in keys if key in value}
