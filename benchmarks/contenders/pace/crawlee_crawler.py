"""Crawlee's side of the `pace` benchmark. Its arguments are the file of URLs and `default` or `polite`."""

import asyncio
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import HttpCrawler
from crawlee.request_loaders import ThrottlingRequestManager
from crawlee.storages import RequestQueue

WORKERS = 8


async def main(urls, polite):
    requests = await RequestQueue.open()
    if polite:
        requests = ThrottlingRequestManager(
            requests, domains=urls[:1], request_manager_opener=RequestQueue.open
        )
    crawler = HttpCrawler(
        request_manager=requests,
        concurrency_settings=ConcurrencySettings(desired_concurrency=WORKERS, max_concurrency=WORKERS),
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def keep(context):
        body = await context.http_response.read()
        await context.push_data({"url": context.request.url, "body": body.decode()})

    await crawler.run(urls)


asyncio.run(main(Path(sys.argv[1]).read_text().split(), sys.argv[2] == "polite"))
