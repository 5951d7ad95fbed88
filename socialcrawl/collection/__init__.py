"""A collection's folder, and what stands in its records."""
