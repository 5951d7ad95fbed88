"""A folder for PYTHONPATH, so that every Python that a test starts has the loopback guard."""
