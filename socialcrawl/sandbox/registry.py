"""Finds the sandbox's parts by entry point. The bundled ones arrive the same way as anyone else's."""

import logging
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points

from socialcrawl.sandbox.part import Part

GROUP = "socialcrawl.sandbox"


@dataclass
class _Installed:
    parts: list[type[Part]] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


def find_parts(extra: Iterable[type[Part]] = ()) -> dict[str, type[Part]]:
    """The parts by name, in their order. One of `extra` replaces an installed one of the same name."""
    parts = {part.name: part for part in (*_installed(*sys.path).parts, *extra)}
    return dict(sorted(parts.items(), key=lambda item: (item[1].order, item[0])))


def why_missing(name: str) -> str:
    return _installed(*sys.path).errors.get(name, f"the sandbox has no part named {name}")


@cache
def _installed(*path: str) -> _Installed:
    """Cached for each import path, because every test makes a sandbox and some add to the path."""
    found = _Installed()
    for point in entry_points(group=GROUP):
        try:
            part = point.load()
            if not (issubclass(part, Part) and part.name):
                raise TypeError("it is not a Part with a name")
            found.parts.append(part)
        except Exception as error:  # one package's fault must not stop the demo or another's tests
            found.errors[point.name] = f"the sandbox part {point.name} ({point.value}) does not load: {error!r}"
            logging.getLogger(__name__).warning(found.errors[point.name])
    return found
