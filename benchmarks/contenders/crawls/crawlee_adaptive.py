"""Crawlee's adaptive crawler, with its own predictor and its own share of checks."""

import asyncio
import json
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urljoin

from crawlee import ConcurrencySettings
from crawlee.browsers import BrowserPool
from crawlee.configuration import Configuration
from crawlee.crawlers import AdaptivePlaywrightCrawler, AdaptivePlaywrightCrawlingContext

job = json.loads(Path(sys.argv[1]).read_bytes())


async def main():
    workers = job["workers"]
    browsers = BrowserPool.with_default_plugin(
        browser_launch_options={"executable_path": job["browser"], "args": job["flags"]},
        retire_browser_after_page_count=sys.maxsize,
    )
    crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
        playwright_crawler_specific_kwargs={"browser_pool": browsers},
        # As guida moves a page up when a read comes back empty.
        result_checker=lambda result: all(call["data"]["text"] for call in result.push_data_calls),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=workers, desired_concurrency=workers, max_concurrency=workers
        ),
        configuration=Configuration(
            storage_dir="storage",
            max_used_cpu_ratio=1.0,
            max_event_loop_delay=timedelta(hours=1),
            log_level="WARNING",
        ),
        use_session_pool=False,
        retry_on_blocked=False,
    )

    @crawler.router.default_handler
    async def read(context: AdaptivePlaywrightCrawlingContext):
        with suppress(RuntimeError):  # A plain fetch has no page.
            await context.page.wait_for_function("!document.querySelector('[data-fetched]:empty')")
        page, url = await context.parse_with_static_parser(), context.request.url
        found = page.css(job["selector"])
        hrefs = {href.partition("#")[0] for href in page.root.xpath("//a/@href")}
        await context.push_data(
            {
                "url": url,
                "title": page.css("title::text").get(),
                "text": found[0].xpath("string()").get().strip() if found else None,
                "links": sorted({urljoin(url, href.strip()) for href in hrefs}),
            }
        )

    await crawler.run(job["urls"])
    Path("results.jsonl").write_text("\n".join(map(json.dumps, (await crawler.get_data()).items)))


asyncio.run(main())
