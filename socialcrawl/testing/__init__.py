"""The contract suite for platforms, and the means to test through the real command. See docs/testing.md."""

import pytest

# Before the imports, so that a failed check shows its values.
pytest.register_assert_rewrite(f"{__name__}.archivist", f"{__name__}.contract")

from socialcrawl.testing.archivist import CONTACT, Archivist, Record, hits, until  # noqa: E402
from socialcrawl.testing.contract import PlatformContract  # noqa: E402
from socialcrawl.testing.loopback import fail_on_violations, loopback_guard  # noqa: E402
from socialcrawl.testing.runner import Run  # noqa: E402

__all__ = [
    "CONTACT",
    "Archivist",
    "PlatformContract",
    "Record",
    "Run",
    "fail_on_violations",
    "hits",
    "loopback_guard",
    "until",
]
