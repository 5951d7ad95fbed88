"""Removes a subject's bytes for good."""
