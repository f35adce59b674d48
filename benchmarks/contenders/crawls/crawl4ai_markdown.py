"""Crawl4AI with its HTTP strategy and no cache, from a list."""

import asyncio
import json
import sys
from pathlib import Path

from crawl4ai import AsyncWebCrawler, CacheMode, CrawlerRunConfig
from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy

job = json.loads(Path(sys.argv[1]).read_bytes())


async def main(file):
    config, urls = CrawlerRunConfig(cache_mode=CacheMode.DISABLED, verbose=False), iter(job["urls"])

    async def work():
        # Its own arun_many waits between the requests to one host.
        for url in urls:
            page = await crawler.arun(url, config=config)
            record = {"url": url, "title": (page.metadata or {}).get("title"), "markdown": str(page.markdown)}
            print(json.dumps(record), file=file)

    async with AsyncWebCrawler(crawler_strategy=AsyncHTTPCrawlerStrategy()) as crawler:
        await asyncio.gather(*(work() for _ in range(job["workers"])))


with Path("results.jsonl").open("w") as results:
    asyncio.run(main(results))
