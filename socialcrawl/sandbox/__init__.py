"""Made-up platforms and sites on loopback, for the demo, the tests and plugin authors."""

from socialcrawl.sandbox.server import Sandbox
from socialcrawl.sandbox.world import DAY, Resource, World

__all__ = ["DAY", "Resource", "Sandbox", "World"]
