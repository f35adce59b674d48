"""Scrapy, written for speed: each link is resolved once a page, and becomes a request only once."""

import json
import sys
from pathlib import Path

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess

job = json.loads(Path(sys.argv[1]).read_bytes())
site, seen = job["urls"][0].rpartition("/")[0] + "/", set(job["urls"])


class Pages(Spider):
    name = "pages"
    start_urls = job["urls"]

    def parse(self, response):
        hrefs = {href.partition("#")[0] for href in response.selector.root.xpath("//a/@href")}
        links = sorted({response.urljoin(href.strip()) for href in hrefs})
        title, text = response.css("title::text").get(), response.xpath("string(//body)").get()
        yield {"url": response.url, "title": title, "text": text, "links": links}
        for link in links:
            if link not in seen and link.startswith(site) and link.endswith(".html"):
                seen.add(link)
                yield Request(link)


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": job["workers"],
        "CONCURRENT_REQUESTS_PER_DOMAIN": job["workers"],
        "FEEDS": {"results.jsonl": {"format": "jsonlines"}},
        "TELNETCONSOLE_ENABLED": False,
        "LOG_ENABLED": False,
    }
)
process.crawl(Pages)
process.start()
