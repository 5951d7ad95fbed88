"""Takes captures into the catalog and queues what they lead to."""
