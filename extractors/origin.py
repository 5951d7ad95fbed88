"""What an importer notes in an entry of where it came from, as twarc does under `__twarc`."""

from collections.abc import Iterator
from typing import IO, Any

import msgspec

from socialcrawl.plugin import Entry, numbered_lines

KEY = "__origin"
_MAX_SPREAD = 32 << 20


def marked(value: dict[str, Any], tool: str, collected: str = "", **more: str) -> bytes:
    noted = {"tool": tool, "retrieved_at": collected, **more}
    return msgspec.json.encode(value | {KEY: {name: text for name, text in noted.items() if text}})


def collected_at(value: dict[str, Any]) -> str:
    noted = value.get(KEY) or value.get("__twarc")
    return str(noted.get("retrieved_at") or "") if isinstance(noted, dict) else ""


def json_entries(file: IO[bytes]) -> Iterator[Entry]:
    """A value a line, or spread over lines as `jq` writes it."""
    lines = numbered_lines(file)
    for number, line in lines:
        if line not in (b"{", b"["):
            yield Entry(line, number)
            continue
        parts, depth, size = [Entry(line, number)], 1, 0
        for number, line in lines:
            parts.append(Entry(line, number))
            depth += line.endswith((b"{", b"[")) - line.startswith((b"}", b"]"))
            is_whole = line.startswith(b'{"') and line.endswith(b"}")  # so the first was only a line that was cut
            if not depth or is_whole or (size := size + len(line)) > _MAX_SPREAD:
                break
        if depth and size <= _MAX_SPREAD and len(parts) == 2:
            yield from parts
        else:
            yield Entry(b"".join(part.data for part in parts), parts[0].line)


def why_unread(error: Exception) -> str:
    """Of an entry that raised one of `MALFORMED`."""
    if isinstance(error, KeyError):
        return f"it lacks the field {error}"
    return str(error) if isinstance(error, ValueError) else f"one of its fields is of another kind than usual ({error})"
