"""Everything a plugin may import. See docs/plugins.md."""

from socialcrawl.extractor import Extractor
from socialcrawl.model import Account, Link, Media, Mention, Page, Post, PostLink, Ref
from socialcrawl.platform import (
    Auth,
    Clock,
    Endpoint,
    Failure,
    Login,
    NotThisPlatform,
    Platform,
    Query,
    QueueStopped,
    RateLimited,
    Stopped,
    Temporary,
    TooOld,
    Unavailable,
    check_status,
    json_or_none,
    read_each,
    with_query,
)
from socialcrawl.reply import Reply, inflate
from socialcrawl.rules.base import Author, Rule, Verdict, WebPage, accept, reject
from socialcrawl.times import iso, seconds
from socialcrawl.urls import resolve

__all__ = [
    "Account", "Auth", "Author", "Clock", "Endpoint", "Extractor", "Failure", "Link", "Login", "Media", "Mention",
    "NotThisPlatform", "Page", "Platform", "Post", "PostLink", "Query", "QueueStopped", "RateLimited", "Ref", "Reply",
    "Rule", "Stopped", "Temporary", "TooOld", "Unavailable", "Verdict", "WebPage",
    "accept", "check_status", "inflate", "iso", "json_or_none", "read_each", "reject", "resolve", "seconds",
    "with_query",
]  # fmt: skip
