"""Enters rows with Playwright, as one would by hand. It reads no field back, and keeps no account."""

import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

browser, url, rows = sys.argv[1], sys.argv[2], json.loads(Path("rows.json").read_text(encoding="utf-8"))
is_django = "/admin/" in url

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=browser).new_page()
    if is_django:
        page.goto(url)
        page.fill("#id_username", "clerk")
        page.fill("#id_password", "correct horse")
        page.click("[type=submit]")
    for row in rows:
        page.goto(url)
        page.fill("#id_number", row["number"])
        if is_django:
            page.click(".select2-selection")
            page.fill(".select2-search__field", row["vendor"])
            page.get_by_role("option", name=row["vendor"], exact=True).click()
        else:
            page.select_option("#id_vendor", label=row["vendor"])
        page.select_option("#id_terms", label=row["terms"])
        for name in ("amount", "due", "note"):
            page.fill(f"#id_{name}", row[name])
        page.set_checked("#id_paid", row["paid"])
        page.set_input_files("#id_scan", row["scan"])
        page.click("[name=_save]")
        page.wait_for_selector(".success")
