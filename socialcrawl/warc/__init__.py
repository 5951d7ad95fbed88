"""WARC files and their indexes."""
