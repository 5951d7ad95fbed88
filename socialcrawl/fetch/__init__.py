"""HTTP that keeps what was sent and received."""
