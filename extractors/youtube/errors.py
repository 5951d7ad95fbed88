"""What YouTube's errors mean. It is their `reason` that tells, and not their status."""

from typing import Any

from socialcrawl.plugin import (
    NotFound,
    Page,
    Query,
    QuotaSpent,
    RateLimited,
    Reply,
    Stopped,
    Temporary,
    Unavailable,
    check_status,
)

KEY = "YOUTUBE_API_KEY"
_BAD_KEY = {"keyInvalid", "keyExpired", "API_KEY_INVALID", "ipRefererBlocked"}
_GONE = {"playlistNotFound", "videoNotFound", "channelNotFound", "commentNotFound", "commentThreadNotFound"}
_CLOSED = {
    "commentsDisabled": "its comments are switched off",
    "channelClosed": "the channel is closed",
    "channelSuspended": "suspended",
    "playlistItemsNotAccessible": "the playlist is private",
}


def read_error(query: Query, reply: Reply, error: Any) -> Page:
    """Raises a Failure, unless the error is how the API gives an empty list."""
    reasons: set[str] = set()
    message = ""
    if isinstance(error, dict):
        lists = (value for name in ("errors", "details") if isinstance(value := error.get(name), list))
        reasons = {str(each.get("reason")) for value in lists for each in value if isinstance(each, dict)}
        message = str(error.get("message", ""))[:300]
    if reasons & _BAD_KEY or any(reason.startswith("API_KEY_") for reason in reasons):
        raise Stopped(f"YouTube refused the key; check {KEY} and its restrictions, then run again")
    if reasons & {"accessNotConfigured", "SERVICE_DISABLED"}:
        raise Stopped(f"switch on the YouTube Data API v3 in the Google Cloud project of {KEY}, then run again")
    if reasons & {"quotaExceeded", "dailyLimitExceeded"} or (reply.status == 429 and "per day" in message):
        what = "searches" if query.kind == "search" else "units"
        raise QuotaSpent(f"YouTube says that the day's {what} are spent; there are more at midnight Pacific time")
    if reasons & {"rateLimitExceeded", "userRateLimitExceeded"}:
        raise RateLimited(message)
    if "processingFailure" in reasons:
        raise Temporary(message)
    if "playlistNotFound" in reasons and query.kind == "timeline":  # it has no video; a lookup tells if it is gone
        return Page()
    if reasons & _GONE:
        raise NotFound
    for reason in sorted(reasons & _CLOSED.keys()):
        raise Unavailable(_CLOSED[reason])
    if "forbidden" in reasons and query.kind == "thread":
        raise Unavailable("its comments are closed to the public")
    check_status(reply, message)
    raise Temporary("the reply is not a page of the API")
