"""YouTube's part of the sandbox. A post is a video, and a reply to one is a comment."""

from .api import KEY, YouTubeSandbox
from .objects import comment_id, video_id, watch_url

__all__ = ["KEY", "YouTubeSandbox", "comment_id", "video_id", "watch_url"]
