"""The Scrapy components. docs/scrapy.md says how to add your own."""
