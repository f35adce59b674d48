"""crawlberg, with no browser and no delay. Its crawl is in memory, and is written out at the end."""

import asyncio
import json
import sys
from pathlib import Path

import crawlberg

job = json.loads(Path(sys.argv[1]).read_bytes())
config = crawlberg.CrawlConfig(
    max_depth=100,
    max_pages=100_000,
    max_links_per_page=100_000,
    max_concurrent=job["workers"],
    stay_on_domain=True,
    rate_limit_ms=0,
    download_documents=False,
    browser=crawlberg.BrowserConfig(mode="never"),
    ssrf=crawlberg.SsrfPolicy(deny_private=False),
)
result = asyncio.run(crawlberg.crawl(crawlberg.create_engine(config), job["urls"][0]))
with Path("results.jsonl").open("w") as file:
    for page in result.pages:
        if page.status_code == 200 and page.markdown:
            print(
                json.dumps(
                    {"url": page.url, "title": page.metadata.title, "markdown": page.markdown.content}
                ),
                file=file,
            )
