"""Finds links in what the web serves."""
