"""Seed lists."""
