"""Zeeschuimer's files: what a person saw of X and TikTok, logged in."""

from .importer import Zeeschuimer

__all__ = ["Zeeschuimer"]
