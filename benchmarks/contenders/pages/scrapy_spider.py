"""Scrapy's side of the `fetching` benchmark. Reads the job's file, and prints its results as JSON Lines."""

import json
import sys
from pathlib import Path

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess

job = json.loads(Path(sys.argv[1]).read_bytes())


class Titles(Spider):
    name = "titles"

    async def start(self):
        for url in job["urls"]:
            yield Request(url)

    def parse(self, response):
        yield {"url": response.url, "title": response.css("h1::text").get()}


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": job["tabs"],
        "CONCURRENT_REQUESTS_PER_DOMAIN": job["tabs"],
        "FEEDS": {"stdout:": {"format": "jsonlines"}},
        "TELNETCONSOLE_ENABLED": False,
        "LOG_ENABLED": False,
    }
)
process.crawl(Titles)
process.start()
