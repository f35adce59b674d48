"""Scrapy's side of the `pace` benchmark. Its arguments are the file of URLs and `default` or `polite`."""

import sys
from pathlib import Path

from scrapy import Spider
from scrapy.crawler import CrawlerProcess

WORKERS = 8


class Titles(Spider):
    name = "titles"
    start_urls = Path(sys.argv[1]).read_text().split()

    def parse(self, response):
        yield {"url": response.url, "title": response.css("h1::text").get()}


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS_PER_DOMAIN": WORKERS,
        "AUTOTHROTTLE_ENABLED": sys.argv[2] == "polite",
        "FEEDS": {"titles.jsonl": {"format": "jsonlines"}},
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "CRITICAL",
    }
)
process.crawl(Titles)
process.start()
