"""Full-text search: what a word is, the query language, and the index."""
