"""Crawlee's side of the `pages` benchmark. Reads the job's file, and prints its results as JSON Lines."""

import asyncio
import json
import sys
from datetime import timedelta
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.browsers import BrowserPool
from crawlee.configuration import Configuration
from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext


async def main(job):
    tabs = job["tabs"]
    crawler = PlaywrightCrawler(
        # A pool of our own has no fingerprint generator.
        browser_pool=BrowserPool.with_default_plugin(
            browser_launch_options={"executable_path": job["browser"], "args": job["flags"]},
            retire_browser_after_page_count=sys.maxsize,
        ),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=tabs, desired_concurrency=tabs, max_concurrency=tabs
        ),
        configuration=Configuration(
            storage_dir="storage",
            max_used_cpu_ratio=1.0,
            max_event_loop_delay=timedelta(hours=1),
            log_level="WARNING",
        ),
        goto_options={"wait_until": "domcontentloaded"},
        use_session_pool=False,
        retry_on_blocked=False,
    )

    @crawler.router.default_handler
    async def read_title(context: PlaywrightCrawlingContext):
        if job["rendering"] == "server":
            # With nothing to wait for, this spares the page Playwright's selector engine.
            title = await context.page.evaluate("document.querySelector('h1').textContent")
        else:
            title = await context.page.text_content("h1")
        await context.push_data({"url": context.request.url, "title": title})

    await crawler.run(job["urls"])
    for result in (await crawler.get_data()).items:
        print(json.dumps(result))


asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes())))
