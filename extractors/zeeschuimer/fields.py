"""The sites' own forms change without notice, so only the fields that are named are kept."""

from typing import Any

Json = dict[str, Any]


def only(value: Any, fields: Json) -> Any:
    """`fields` has, for each name, the fields below it; None keeps a value that holds no object."""
    if isinstance(value, list):
        return [only(item, fields) for item in value]
    if not isinstance(value, dict):
        return value
    return {name: only(value[name], below or {}) for name, below in fields.items() if name in value}


def named(names: str, **below: Json) -> Json:
    return dict.fromkeys(names.split()) | below
