"""Scope: the bundled rules and the chain that asks them."""
