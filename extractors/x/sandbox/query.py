"""X's query language, for searches and stream rules."""

import re

from socialcrawl.sandbox import (
    Message,
)

from .objects import post_id


def matches(message: Message, query: str) -> bool:
    """Terms side by side must all hold; OR separates alternatives."""

    def holds(term: str) -> bool:
        operator, _, value = term.partition(":")
        facts = {
            "from": lambda: message.author.id if value.isdigit() else message.author.handle.lower(),
            "conversation_id": lambda: str(post_id(message.root)),
            "lang": lambda: message.label,
        }
        return facts[operator]() == value.lower() if operator in facts else message.matches(term.strip('"'))

    return any(all(map(holds, part.split())) for part in re.sub("[()]", " ", query).split(" OR "))
