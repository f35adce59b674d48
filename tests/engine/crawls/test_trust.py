"""What may change a record or a file: pages that are the page, in a pass that is not suspect."""

import json
from uuid import uuid4

import pytest

from guida_cli import connect
from tests.engine.crawls.site import page, product, redirect
from tests.engine.crawls.test_passes import PRICES, shop
from tests.harness import both_stores_long

QUICKLY = ["--render", "http", "--throttle", "0"]
PASSWORD = '<form><input name="user"><input type="password"></form>'


def files(project):
    return sorted(file.name for file in (project.root / "out").rglob("*.md"))


@both_stores_long
def test_a_suspect_pass_changes_nothing_until_it_is_accepted(project, crawl, site):
    shop(site)
    crawl.declare(extract=PRICES).run()
    site.pages["/p/0"] = product("Tea 0", 1)
    crawl.run("-o", "out.csv")
    before = crawl.records(), crawl.changes(), (project.root / "out.csv").read_text()

    site.pages |= {f"/p/{n}": product(f"Tea {n}", None) for n in range(5)}
    for _ in range(2):
        said = project.guida("crawl", "q", "-o", "out.csv", code=1).stdout
        assert (crawl.records(), crawl.changes(), (project.root / "out.csv").read_text()) == before
    assert "suspect" in said and "→ null" in said and "--accept" in said
    assert "is suspect" in project.json("store", "changes", "q")["warnings"][0]

    site.hits()
    assert crawl.run("--accept", "-o", "out.csv")["changed"] == 5 and not site.log
    assert crawl.records()["/p/1"]["price"] is None and (project.root / "out.csv").read_text() != before[2]
    assert crawl.run()["changed"] == 0
    assert "nothing to accept" in project.guida("crawl", "q", "--accept", code=2).stderr


@both_stores_long
def test_a_script_s_results_are_taken_back_from_a_suspect_pass(project, crawl, site):
    script = """async def main(g):
    g.store.put("out", g.input["url"], {"price": await g.dom.extract_content(".price")})"""
    project.write("a.py", script)
    shop(site)
    crawl.declare(pool={"script": "a.py"}).run()
    before = project.results()
    site.pages |= {f"/p/{n}": product(f"Tea {n}", None, "/new") for n in range(6)} | {"/new": page("New")}
    assert crawl.run(code=1)["withheld"]["changed"] == 6 and project.results() == before
    report = crawl.run("--accept")
    assert (report["new"], report["changed"]) == (1, 6)


def test_pages_that_become_alike_fail_and_can_be_accepted(project, crawl, site):
    shop(site, 9)
    crawl.declare().run()
    site.pages |= {f"/p/{n}": page("Huoltotauko", "/", body="<p>Palaamme pian.</p>") for n in range(3)}
    summary = project.json("crawl", "q", code=1)
    assert (summary["dead"], summary["passes"][0]["unchecked"], crawl.changes()) == (3, 3, [[], [], []])
    # Once it is known, it needs no company.
    notice = site.pages["/p/0"]
    shop(site, 9)
    site.pages["/p/8"] = notice
    assert crawl.run(code=1)["doubted"][0]["example"] == f"{site.url}/p/8"
    with connect(project.root) as workspace:
        assert workspace.crawl("q", accept=True).passes[0].changed == 1
    assert crawl.records()["/p/8"]["title"] == "Huoltotauko"


def test_a_notice_that_varies_and_keeps_the_menu_fails_too(crawl, site):
    shop(site, 9)
    crawl.declare().run()
    site.pages |= {f"/p/{n}": page("Huoltotauko", "/", body=f"<p>/p/{n}: {n + 7} min</p>") for n in range(3)}
    assert crawl.run(code=1)["unchecked"] == 3 and crawl.changes() == [[], [], []]


def test_a_pass_in_which_most_pages_keep_only_their_headings_is_suspect(crawl, site):
    paths = [f"/{name}" for name in "abcd"]
    site.pages = {"/": page("Home", *paths)}
    site.pages |= {path: page(path, "/", body=f"<p>{f'All about {path}. ' * 20}</p>") for path in paths}
    crawl.declare().run()
    before = crawl.records()
    site.pages |= {path: page(path, "/", body="<p>Vain jäsenille.</p>") for path in paths}
    assert crawl.run(code=1)["alerts"] == ["4 of 5 pages have lost most of their text"]
    assert crawl.records() == before


@both_stores_long
def test_a_page_that_is_only_older_has_not_changed(crawl, site):
    def night(*ages):
        site.pages = {"/": page("Home", "/0", "/1", "/2")}
        for number, age in enumerate(ages):
            link = f'<a href="/leave?_wpnonce={uuid4().hex}">Leave</a>'
            site.pages[f"/{number}"] = page(f"Ticket {number}", body=f"<p>Opened {age}. {link}</p>")
        crawl.run()

    crawl.declare()
    night("<a href='/'>less than a minute</a> ago", "3 days ago", "10 years ago")
    first = crawl.records()["/0"]
    night("<a href='/'>about 1 hour</a> ago", "just now", "12 years ago")
    assert crawl.changes() == [[], ["/1", "/2"], []] and crawl.records()["/0"] == first


def test_a_folder_s_own_not_found_page_counts_as_a_404(crawl, site):
    def unwritten(path):
        return page(path[6:], "/", body=f"<p>The page {path[6:]} is nowhere to be seen. Oops!</p>")

    site.pages = {
        "/": page("Home", "/wiki/Tea", "/wiki/Cup"),
        "/wiki/Tea": page("Tea", body="<p>A drink.</p>"),
    }
    site.otherwise = lambda path: unwritten(path) if path.startswith("/wiki/") else 404
    crawl.declare().run(code=1)
    assert sorted(crawl.records()) == ["/", "/wiki/Tea"]
    del site.pages["/wiki/Tea"]
    crawl.run(code=1)
    assert crawl.changes() == [[], [], ["/wiki/Tea"]]


def test_a_list_that_ignores_a_made_up_page_number_is_not_taken_for_missing(crawl, site):
    listing = page("Errors", body="<p>Bug 7: a 404 on the front page.</p>")
    site.pages = {"/": page("Home", "/list?page=1")}
    site.otherwise = lambda path: listing if path.startswith("/list") else 404
    assert crawl.declare().run()["records"] == 2


def test_a_bare_page_in_place_of_a_full_one_is_believed_the_second_time(crawl, site):
    shop(site)
    site.pages["/p/0"] = page("Tea", "/", body="<p>A long text about tea, and how to brew it.</p>")
    crawl.declare().run()
    site.pages["/p/0"] = "<h1>Virhe</h1>"
    assert [crawl.run(code=code)["changed"] for code in (1, 0)] == [0, 1]


@pytest.mark.parametrize("render", ["http", "browser"])
def test_a_manual_keeps_its_pages_about_errors_and_passwords(crawl, site, render):
    text = "<p>This page explains what you see in that case, and what you can do about it, step by step.</p>"
    titles = ["404 Not Found", "Maintenance", "Sign in", "Access denied", "Delete", "Just a moment"]
    paths = [f"/{n}" for n in range(len(titles))]
    site.pages = {"/": page("Manual", *paths)}
    for edition in ("", "<p>It was revised.</p>"):
        site.pages |= {
            path: page(title, "/", *paths, body=text + PASSWORD + edition)
            for path, title in zip(paths, titles, strict=True)
        }
        assert crawl.declare(render=render).run()["records"] == len(site.pages)
    assert crawl.changes() == [[], paths, []]


@pytest.mark.parametrize(
    "shown", [page("Members", body=PASSWORD), page("Login required", "/login"), 404, 403, redirect("/")]
)
def test_a_crawl_signs_in_again_however_the_site_hides_a_page(project, crawl, site, shown):
    sessions = []

    def answer(path):
        if path == "/session":
            sessions.append(True)
            return 200, "ok", {"Set-Cookie": "user=ada"}
        if path == "/":
            return page("Home", "/a", "/b", *["/logout"] * sessions[-1])
        if path == "/a" and len(sessions) == 1 and site.pages.get("expires"):
            sessions[-1] = False
        return page(path, "/logout", body=f"<p>Session {len(sessions)}</p>") if sessions[-1] else shown

    site.pages, site.otherwise = {"/robots.txt": 404}, answer
    project.write("login.py", f'async def main(g):\n    await g.http.get("{site.url}/session")')
    browser = {"render": "http", "login": "login.py"}
    crawl.declare(pool={"browser": browser, "concurrency": 1}).run()
    site.pages["expires"] = True
    crawl.run()
    assert (len(sessions), crawl.changes()) == (2, [[], ["/a", "/b"], []])


@pytest.mark.parametrize(
    "sign_out",
    [
        "",
        '<form method="post" action="/logout"><button>Leave</button></form>',
        '<form method="post" action="/exit"><button> Log out </button></form>',
    ],
)
def test_what_anyone_may_see_does_not_replace_what_a_member_sees(project, crawl, site, sign_out):
    sessions = []

    def answer(path):
        if path == "/session":
            sessions.append(True)
            return 200, "ok", {"Set-Cookie": "user=ada"}
        price = f"<p>Your price: 5</p>{sign_out}" if sessions[-1] else "<p>List price: 9</p>"
        return page(path, "/a", "/api", body=price)

    site.pages, site.otherwise = {"/robots.txt": 404, "/api": 401}, answer
    project.write("login.py", f'async def main(g):\n    await g.http.get("{site.url}/session")')
    crawl.declare(pool={"browser": {"render": "http", "login": "login.py"}}).run(code=1)
    sessions[-1] = False
    assert crawl.run(code=1)["dead"] == 1
    assert (len(sessions), crawl.changes()) == (2, [[], [], []])


def test_a_crawl_says_when_its_key_seems_not_to_sign_it_in(crawl, site):
    site.pages = {"/": page("Home", "/login"), "/login": page("Members", body=PASSWORD)}
    report = crawl.declare(pool={"browser": {"render": "http", "headers": {"X-Key": "old"}}}).run()
    assert "may not be signed in" in report["notes"][0]


def test_one_record_for_one_page(crawl, site):
    article = page("Peak", body="<p>The text.</p>")
    canonical = f'<link rel="canonical" href="{site.url}/z-peak">'
    site.pages = {
        "/": page("Home", "/z-peak", "/copy", "/old", "/more", "/edit", "/print"),
        "/z-peak": article + canonical,
        "/copy": article + canonical,
        "/old": page("Peak", body="<p>(Redirected from Old)</p><p>The text.</p>") + canonical,
        "/more": page("Peak", body="<p>The text.</p><p>And more.</p>") + canonical,
        "/edit": page("Edit", "/behind") + '<meta name="robots" content="noindex, max-image-preview: none">',
        "/print": (200, page("Print"), {"X-Robots-Tag": "noindex"}),
        "/behind": page("Behind"),
    }
    for _ in range(2):
        report = crawl.declare().run()
        assert sorted(crawl.records()) == ["/", "/behind", "/more", "/z-peak"]
        assert {one["reason"]: one["count"] for one in report["notStored"]} == {"noindex": 2, "copy": 2}
    assert crawl.changes() == [[], [], []]
    assert crawl.run("--keep-noindex", "--keep-copies")["new"] == 4


def test_a_start_that_forbids_its_links_is_no_success(crawl, site):
    site.pages = {"/": page("Home", "/a") + '<meta name="robots" content="nofollow">'}
    assert "--ignore-robots" in crawl.declare().run(code=1)["shortfall"]


def test_options_of_one_command_delete_nothing_and_keep_the_history(project, site):
    shop(site, 4)
    command = ["crawl", site.url, *QUICKLY, "-o", "out/"]
    project.guida(*command)
    del site.pages["/p/0"]
    [report] = project.json(*command, "--exclude", "/p/1", code=1)["passes"]
    assert (report["number"], files(project)) == (2, ["1.md", "2.md", "3.md", "index.md", "list.md"])
    assert project.json(*command, "--max-depth", 1)["passes"][0]["gone"] == 0
    project.guida(*command, "--max-depth", 1, "--accept")
    assert files(project) == ["index.md", "list.md"]


def test_a_page_that_always_fails_stops_a_nightly_task_only_once(project, crawl, site):
    shop(site, 3)
    site.pages["/p/0"] = 500
    crawl.declare()
    project.guida("schedule", "add", "nightly", "--crawl", "q")
    for code in (1, 0, 0):
        project.guida("schedule", "run", "nightly", code=code)


def test_new_markdown_is_no_change_but_an_edit_is(project, crawl, site):
    shop(site, 3)
    crawl.declare().run()

    def as_an_older_guida(tx):
        tx.run("UPDATE passes SET extractor = 0")
        tx.run("UPDATE results SET data = replace(data, '# ', '#  ')")

    project.workspace.db.transact(as_an_older_guida)
    site.pages["/p/0"] = product("Tea 0", 99, "/")
    report = crawl.declare(exclude="/nothing").run()
    assert crawl.changes() == [[], ["/p/0"], []] and "4 records took the new text" in report["notes"][0]
    assert crawl.records()["/p/1"]["markdown"].startswith("# Tea")


def test_a_preview_opens_a_few_pages_of_each_kind_and_stores_nothing(project, site):
    shop(site, 30)
    site.pages["/"] = page("Home", "/list", "/p/1/delete")
    done = project.guida("crawl", site.url, *QUICKLY, "--preview", "--header", "X-Key: 1", "--json")
    preview = json.loads(done.stdout)
    assert tuple(preview["kinds"][0][name] for name in ("pattern", "found", "opened")) == ("/p/*", 30, 3)
    assert preview["leftOut"][0]["include"] == "/p/*/delete" and preview["sample"]["markdown"]
    assert site.headers["/list"]["X-Key"] == "1"
    assert site.hits().total() == 5 and not list(project.root.iterdir())


def test_many_pages_that_redirect_to_a_notice_are_not_gone(crawl, site):
    shop(site, 9)
    crawl.declare().run()
    site.pages |= {f"/p/{n}": redirect("/tauko") for n in range(3)} | {"/tauko": page("Tauko")}
    site.pages |= {f"/p/{n}": redirect("/list") for n in range(3, 5)}
    crawl.run(code=1)
    assert crawl.changes() == [[], [], ["/p/3", "/p/4"]]


def test_a_misspelt_collection_replaces_no_export_and_a_killed_one_leaves_nothing(project):
    project.run("a.py", 'def main(g):\n    g.store.put("products", "a", 1)')
    leftover = project.write(".out.csv.0123456789ab.partial", "half")
    project.guida("store", "export", "products", "-o", "out.csv")
    before = (project.root / "out.csv").read_text()
    assert "products" in project.guida("store", "export", "prodcts", "-o", "out.csv", code=2).stderr
    assert (project.root / "out.csv").read_text() == before and not leftover.exists()
