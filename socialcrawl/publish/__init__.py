"""Getting a collection to its readers, and taking material back: merge, replay and withdrawal."""
