"""`socialcrawl serve`: the curator's desk and the reading room. See docs/serve.md."""
