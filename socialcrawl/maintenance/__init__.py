"""Upkeep of a collection over the years."""
