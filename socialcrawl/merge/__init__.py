"""Merging into the collections that a library already keeps."""
