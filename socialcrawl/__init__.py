"""Harvests social media, and the pages it links to, into WARC."""

__version__ = "0.2.0"
