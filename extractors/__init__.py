"""The bundled extractors. They use only socialcrawl.plugin, like anyone else's."""
