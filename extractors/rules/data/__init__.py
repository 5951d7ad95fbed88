"""Tables for the language and place rules. docs/scope.md credits their sources."""

from functools import cache
from importlib.resources import files


@cache
def pairs(name: str) -> dict[str, str]:
    """A table whose lines end in the value. Lines that start with # are comments."""
    lines = (files(__name__) / name).read_text("utf-8").splitlines()
    return {key: value for key, _, value in (line.rpartition(" ") for line in lines if line and line[0] != "#")}
