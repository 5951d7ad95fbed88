"""Turns a post as X's own site has it into one of API v1.1, which its `legacy` part is."""

import html
from contextlib import suppress

from socialcrawl.plugin import LeftOut

from .fields import Json, named, only

PRIVATE = "posts that were not public"
_VARIANTS = named("", variants=named("bitrate content_type url"))
_ENTITIES = named(
    "",
    urls=named("url expanded_url"),
    hashtags=named("text"),
    user_mentions=named("id_str screen_name"),
    media=named("id_str type url expanded_url media_url_https ext_alt_text", video_info=_VARIANTS),
)
_POST = named(
    "id_str created_at full_text lang conversation_id_str in_reply_to_status_id_str in_reply_to_user_id_str"
    " quoted_status_id_str favorite_count retweet_count reply_count quote_count possibly_sensitive withheld_in_countries",
    entities=_ENTITIES,
    extended_entities=_ENTITIES,
    place=named("id full_name country_code"),
    coordinates=named("coordinates"),
)
_USER = named(
    "id_str screen_name name description location profile_image_url_https protected"
    " followers_count friends_count statuses_count"
)
_FOR_SOME = (
    "trusted_friends_info_result",
    "exclusive_tweet_info",
    "exclusiveTweetInfo",
    "exclusivityInfo",
)  # a Circle, or subscribers


def _result(value: Json | None) -> Json:
    found = (value or {}).get("result") or {}
    return dict(found.get("tweet") or found)


def _user(item: Json) -> Json:
    """Newer forms have moved some fields out of `legacy`."""
    found = _result((item.get("core") or {}).get("user_results")) or item.get("user") or {}
    moved: Json = {}
    for part in (found.get(name) for name in ("core", "privacy", "location", "avatar", "profile_bio")):
        moved |= part if isinstance(part, dict) else {}
    if "image_url" in moved:
        moved["profile_image_url_https"] = moved["image_url"]
    user = only((found.get("legacy") or found) | moved, _USER)
    if not (user.get("screen_name") and (id := found.get("rest_id") or user.get("id_str"))):
        raise ValueError("its author is not in it, so nothing says that it was public")
    return dict(user, id_str=id, protected=bool(user.get("protected") or (found.get("legacy") or {}).get("protected")))


def _poll(item: Json) -> Json | None:
    """The card also has the collector's own vote."""
    bound = ((item.get("card") or {}).get("legacy") or {}).get("binding_values") or ()
    values = {each["key"]: each["value"].get("string_value") for each in bound if isinstance(each, dict)}
    options = [
        {"position": n, "label": values[f"choice{n}_label"], "votes": int(values.get(f"choice{n}_count") or 0)}
        for n in range(1, 5)
        if values.get(f"choice{n}_label")
    ]
    return {"options": options, "end_datetime": values.get("end_datetime_utc")} if options else None


def status_of(item: Json) -> Json:
    """Raises LeftOut if it was not public."""
    item = item.get("tweet") or item
    if "legacy" not in item:
        raise LeftOut("notes that X shows in place of a post")
    legacy = item["legacy"]
    status: Json = only(legacy, _POST) | {"id_str": item.get("rest_id") or legacy["id_str"], "user": _user(item)}
    is_for_some = any(item.get(name) or legacy.get(name) for name in _FOR_SOME)
    if status["user"]["protected"] or is_for_some or "trusted_friends" in str(legacy.get("limited_actions")):
        raise LeftOut(PRIVATE)
    if original := _result(legacy.get("retweeted_status_result")):
        status["retweeted_status"] = status_of(original)
    if quoted := _result(item.get("quoted_status_result")):
        with suppress(LeftOut, ValueError):  # the quote stays, and names it only by its id
            status["quoted_status"] = status_of(quoted)
    if note := _result((item.get("note_tweet") or {}).get("note_tweet_results")):
        text = html.escape(note["text"], quote=False)  # as the short text is
        status["note_tweet"] = {"text": text, "entities": only(note.get("entity_set") or {}, _ENTITIES)}
    edits = item.get("edit_control") or {}
    more = {
        "edit_history": only(edits.get("edit_control_initial") or edits, named("edit_tweet_ids")),
        "article": only(_result((item.get("article") or {}).get("article_results")), named("title preview_text")),
        "poll": _poll(item),
    }
    return status | {name: value for name, value in more.items() if value}
