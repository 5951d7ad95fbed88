"""How one text became another, word by word."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

SAME, REMOVED, ADDED = "same", "removed", "added"
_PART = re.compile(r"\s+|[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")  # Chinese and Japanese go by the character
_EXACT_BELOW = 2000  # parts; above it, common words are passed over to bound the time


def differences(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Runs of text, each with what became of it."""
    before, after = _PART.findall(old), _PART.findall(new)
    matcher = SequenceMatcher(None, before, after, autojunk=len(after) > _EXACT_BELOW)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        if start < end:
            yield SAME if change == "equal" else REMOVED, "".join(before[start:end])
        if change != "equal" and new_start < new_end:
            yield ADDED, "".join(after[new_start:new_end])
