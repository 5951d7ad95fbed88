"""A harvest from its seeds to its closing record."""
