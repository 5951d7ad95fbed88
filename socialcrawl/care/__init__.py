"""Care of a collection over the years."""
