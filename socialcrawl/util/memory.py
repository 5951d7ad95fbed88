"""Gives freed memory back to the system."""

import ctypes


def release_memory() -> None:
    """glibc keeps what a thread has freed for that thread alone, and the search index starts new ones at each commit."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
