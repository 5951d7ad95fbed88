"""The bundled scope rules."""
