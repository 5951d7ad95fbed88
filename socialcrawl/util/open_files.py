"""How many connections a process can afford."""

import resource

_OTHER_FILES = 64


def most_connections() -> int:
    """Each may also have a spooled body, and as many again may lie idle."""
    return max(1, (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _OTHER_FILES) // 3)
