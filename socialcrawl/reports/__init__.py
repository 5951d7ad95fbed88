"""Logs, reports and summaries."""
