"""Printing. Outside text must not act as terminal commands."""

import sys

_KEPT = "\n\u200c\u200d"  # half-spaces and joiners are part of words and emoji


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in _KEPT else ascii(char)[1:-1] for char in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show(line: str) -> None:
    print(printable(line))
