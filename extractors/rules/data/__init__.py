"""Tables for the language and place rules. docs/scope.md credits their sources."""

from functools import cache
from importlib.resources import files


def lines(name: str) -> list[str]:
    """Lines that start with # are comments."""
    return [line for line in (files(__name__) / name).read_text("utf-8").splitlines() if line and line[0] != "#"]


@cache
def pairs(name: str) -> dict[str, str]:
    """A table whose lines end in the value."""
    return {key: value for key, _, value in (line.rpartition(" ") for line in lines(name))}
