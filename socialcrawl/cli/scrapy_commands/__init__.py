"""Commands that take the place of Scrapy's own in a project whose COMMANDS_MODULE is this."""
