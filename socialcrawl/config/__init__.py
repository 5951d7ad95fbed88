"""Settings, and the plugins that a run uses."""
