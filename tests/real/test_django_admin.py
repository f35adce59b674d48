"""Entering a file's rows in Django's admin, signed in by script, while the session expires every 20 seconds."""

import csv
import sqlite3
from contextlib import closing

ROWS = 200
LOGIN = """
await g.nav.navigateToUrl("URL/admin/");
await g.dom.fill("#id_username", "clerk");
await g.dom.fill("#id_password", g.secret("ADMIN_PASSWORD"));
await g.dom.click("text=Log in");
await g.dom.waitForSelector("#user-tools");
"""
ENTER = """
import re

async def main(g):
    row = g.input

    async def is_signed_out():
        return "/admin/login/" in await g.nav.current_url()

    await g.nav.navigate_to_url(f"URL/admin/shop/product/{'add/' if row['name'] else '?q=' + row['code']}")
    if await is_signed_out():
        return g.worker.sign_in_again()
    if row["name"]:
        for field in ("code", "name", "price"):
            await g.dom.fill(f"#id_{field}", row[field])
        await g.dom.select("#id_size", row["size"])
        await g.dom.check("#id_in_stock", row["in_stock"] == "yes")
        await g.dom.upload("#id_sheet", f"sheets/{row['code']}.txt")
        steps = ['text="Save"']
    else:
        steps = [f'#result_list a:has-text("{row["code"]}")', "a.deletelink", "text=I\\u2019m sure"]
    for step in steps:
        try:
            await g.dom.click(step)
            await g.dom.wait_for_dom_stable()
        except Exception as error:
            # A new sign-in elsewhere leaves this form's CSRF token behind.
            if getattr(error, "status", None) != 403:
                raise
            return g.worker.sign_in_again()
        # Django keeps its messages in a cookie, which the workers share. So only the way to the list shows what
        # was saved, also when the session expires between the form and the list.
        if re.search(r"/product/($|\\?|%3F)", await g.nav.current_url()):
            return g.queue.commit()
        if await is_signed_out():
            return g.worker.sign_in_again()
    g.queue.abort(error=await g.dom.extract_content(".errorlist"))
"""


def test_the_database_matches_the_file(project, django):
    url, home = django()
    with closing(sqlite3.connect(home / "shop.sqlite3")) as db, db:
        old = [(f"OLD{n}",) for n in range(5)]
        db.executemany("INSERT INTO shop_product VALUES (NULL, ?, 'old', 1, 's', 1, 'none')", old)

    rows = [
        [
            f"P{n:03}",
            f'Tea, "no. {n}" <für> 茶',
            f"{n}.25",
            ("Small", "Large")[n % 2],
            ("yes", "no")[n % 3 == 0],
        ]
        for n in range(ROWS)
    ]
    with (project.root / "products.csv").open("w", newline="", encoding="utf-8") as file:
        deletions = [[code, "", "", "", ""] for (code,) in old]
        csv.writer(file).writerows(
            [["code", "name", "price", "size", "in_stock"], *rows[:99], *deletions, *rows[99:]]
        )
    for code, *_ in rows:
        project.write(f"sheets/{code}.txt", f"sheet of {code}")
    project.write("login.js", LOGIN.replace("URL", url))
    project.pool(
        "enter.py", ENTER.replace("URL", url), concurrency=4, maxRetries=0, browser={"login": "login.js"}
    )
    project.env["ADMIN_PASSWORD"] = "correct horse"
    project.env.pop("DISPLAY", None)
    project.guida("enqueue", "q", "--file", "products.csv")
    project.drain()

    with closing(sqlite3.connect(home / "shop.sqlite3")) as db:
        saved = db.execute(
            "SELECT code, name, price, size, in_stock, sheet FROM shop_product ORDER BY code"
        ).fetchall()
        [(sign_ins,)] = db.execute("SELECT count(*) FROM django_session")
        [(first, last)] = db.execute(
            "SELECT min(unixepoch(action_time)), max(unixepoch(action_time)) FROM django_admin_log"
        )
    assert [(*row[:5], (home / "media" / row[5]).read_text()) for row in saved] == [
        (code, name, float(price), size[0].lower(), stock == "yes", f"sheet of {code}")
        for code, name, price, size, stock in rows
    ]
    print(f"{sign_ins} sign-ins in {last - first} s")
    assert 2 <= sign_ins <= (last - first) / 18 + 2
