"""A line for the operator."""

from typing import NamedTuple


class Told(NamedTuple):
    text: str
    undone: bool = False  # they must act
