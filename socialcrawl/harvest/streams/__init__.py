"""Live streams. They run beside the engine, and their segments are taken in like any capture."""
