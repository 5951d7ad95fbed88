"""Made-up platforms and sites on loopback, for the demo, the tests and plugin authors. See docs/testing.md."""

from socialcrawl.sandbox.part import DemoShare, Part, Window
from socialcrawl.sandbox.replies import Handler, Json, Refusal, reply, stamp
from socialcrawl.sandbox.server import Sandbox
from socialcrawl.sandbox.wire import Event, Wire
from socialcrawl.sandbox.world import DAY, Message, Person, Resource, World

__all__ = [
    "DAY",
    "DemoShare",
    "Event",
    "Handler",
    "Json",
    "Message",
    "Part",
    "Person",
    "Refusal",
    "Resource",
    "Sandbox",
    "Window",
    "Wire",
    "World",
    "reply",
    "stamp",
]
