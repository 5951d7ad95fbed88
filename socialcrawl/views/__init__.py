"""Views: plain pages that make a harvest readable, at the platforms' own URLs."""
