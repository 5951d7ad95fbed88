"""Imports what other tools wrote. It uses no network and no money, and twice is the same as once."""
