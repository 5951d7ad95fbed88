"""The steps of the database of users."""
