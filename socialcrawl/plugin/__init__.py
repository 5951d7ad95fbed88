"""Everything a plugin may import. See docs/plugins.md."""

from socialcrawl.plugin.behaviour import Behaviour
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.erasing import Erased, pruned
from socialcrawl.plugin.exporter import Export, ExportedPost, Exporter
from socialcrawl.plugin.extractor import Extractor, Unreadable
from socialcrawl.plugin.fetcher import FetchClient, Fetcher
from socialcrawl.plugin.importer import Importer
from socialcrawl.plugin.model import Account, Included, Link, Media, Mention, Page, Poll, Post, PostLink, Ref
from socialcrawl.plugin.platform import (
    Auth,
    Clock,
    Endpoint,
    Failure,
    Login,
    NotFound,
    NotPermitted,
    NotThisPlatform,
    Platform,
    Query,
    QueueStopped,
    Quota,
    QuotaSpent,
    RateLimited,
    Refused,
    Stopped,
    Temporary,
    TooOld,
    Unavailable,
    check_status,
    json_or_none,
    read_each,
    with_query,
)
from socialcrawl.plugin.processor import Fetched, Processor, Record
from socialcrawl.plugin.reply import Reply, inflate, read_json
from socialcrawl.plugin.rule import Author, Rule, Verdict, WebPage, accept, reject
from socialcrawl.plugin.scope import Prefixes, Scope
from socialcrawl.plugin.stream import Sifted, Stream, StreamSeed
from socialcrawl.plugin.text import is_readable
from socialcrawl.util.languages import language_code
from socialcrawl.util.times import iso, seconds
from socialcrawl.util.urls import host as host_of
from socialcrawl.util.urls import resolve

__all__ = [
    "Account", "Auth", "Author", "Behaviour", "Call", "Clock", "Endpoint", "Erased", "Export", "ExportedPost", "Exporter", "Extractor",
    "Failure", "FetchClient", "Fetched", "Fetcher", "Importer", "Included", "Link", "Login", "Media", "Mention", "NotFound",
    "NotPermitted", "NotThisPlatform", "Page", "Platform", "Poll", "Post", "PostLink", "Prefixes", "Processor", "Query", "QueueStopped",
    "Quota", "QuotaSpent", "RateLimited", "Record", "Ref", "Refused", "Reply", "Rule", "Scope", "Sifted", "Stopped", "Stream",
    "StreamSeed", "Temporary", "TooOld", "Unavailable", "Unreadable", "Verdict", "WebPage", "accept", "check_status",
    "host_of", "inflate", "is_readable", "iso", "json_or_none", "language_code", "pruned", "read_each", "read_json",
    "reject", "resolve", "seconds", "with_query",
]  # fmt: skip
