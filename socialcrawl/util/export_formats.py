"""The export formats and what writes each. Apart from the writers, so that --help need not import them."""

FORMATS = {
    "jsonl": "rows:write_jsonl",
    "csv": "rows:write_csv",
    "xlsx": "rows:write_xlsx",
    "ids": "rows:write_ids",
    "twarc": "native:write_twarc",
    "graphml": "graph:write_graphml",
    "hosts": "domain_crawl:write_hosts",
    "heritrix": "domain_crawl:write_schedule",
    "heritrix-seeds": "domain_crawl:write_seeds",
    "cdx": "captures:write_cdx",
    "wacz": "wacz:write_wacz",
    "bag": "bag:write_bag",
}
