"""No crawl requests a URL that may act, by any route."""

import pytest

from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.crawls import anchors, links, page_posts
from guida_cli.rules.crawls.anchors import Anchor
from guida_cli.rules.crawls.gate import Gate
from guida_cli.rules.crawls.scope import Patterns, Scope
from tests.engine.crawls.site import page, redirect

HOME = "http://a.test/"
KEY = {"X-Api-Key": "abc"}


def verdict(path, *include, is_signed_in=True, start=HOME, mark=None):
    scope = Scope([start], Patterns(include), Patterns([]), whole_host=False)
    gate = Gate(scope, [start], is_signed_in=is_signed_in, routes=True)
    link = gate.judge(HOME + path, scope.root_for(start, start), mark)
    return link.left_out, gate.include_for(link.key)


@pytest.mark.parametrize(
    ("path", "signed_out", "signed_in"),
    [
        ("post.php?action=trash&post=7&_wpnonce=abc", "token", "token"),
        ("doku.php?id=a&sectok=1f", "token", "token"),
        ("leave?token=9f8a7b6c5d", "token", "token"),
        ("cart/add/form_key/A1b2C3d4E5f6G7h8/", "token", "token"),
        ("posts/7?_method=DELETE", "method", "method"),
        ("users/7/delete", None, "verb"),
        ("users/7/archive", None, "verb"),
        ("vote/12", None, "verb"),
        ("deleteUser?id=3", None, "verb"),
        ("post-new.php", None, "verb"),
        ("app#/orders/3/approve", None, "verb"),
        ("index.php?r=post%2Fdelete&id=3", None, "verb"),
        ("index.php?title=Special:UserLogout", None, "verb"),
        ("list?delete_id=3", None, "verb"),
        ("list?do=Deactivate", None, "verb"),
        ("accounts/sign_out", None, "verb"),
        ("index.php?title=Tea&action=edit", None, "parameter"),
        ("list?flush=1", None, "verb"),
        ("list?frob=1", None, "parameter"),
        ("bills?paid=7", None, "parameter"),
        ("list?action=2&id=7", None, "parameter"),
        ("issue7?@action=retire", None, "parameter"),
        (f"index.php?{'0a' * 16}=1", "token", "token"),
        ("cancel-order/7", None, "verb"),
        ("bills/7/mark-paid", None, "verb"),
        ("bills/7/send_reminder/", None, "verb"),
        ("ticket/close?id=3", None, "verb"),
        ("users/bob/ban", None, "verb"),
        ("posts/green-tea/publish", None, "verb"),
        ("cache/clear", None, "verb"),
        ("notes/mark-all-read", None, "verb"),
        ("delete-all-users", None, "verb"),
        ("deleteUser.html?id=3", None, "verb"),
        ("projects/tea/issues/new", None, "verb"),
        ("wiki/Restart/destroy", None, "verb"),
        ("wiki/Special:UserLogout", None, "verb"),
        ("index.php/Special:RecentChanges", None, "admin"),
        ("index.php?title=Special%3AWatchlist", None, "admin"),
        ("wiki/Special:AllPages", None, None),
        ("index.php?title=Tea&oldid=16", None, "parameter"),
        ("wiki/Restore_backup", None, None),
        ("index.php?title=Restore_backup", None, None),
        ("doku.php?id=howto:restart", None, None),
        ("shop/clear-glass", None, None),
        ("?controller=TaskViewController&action=show&task_id=1", None, None),
        ("memberlist.php?mode=viewprofile&u=2", None, None),
        ("list?kill_id=1", None, "verb"),
        ("wp-admin/widgets.php", None, "admin"),
        ("coins?token=ETH", None, "parameter"),
        ("list?pageToken=9f8a7b6c5d", None, None),
        ("index.php?title=Tea&action=view", None, None),
        ("doku.php?id=start", None, None),
        ("?p=7&paged=2", None, None),
        ("search?q=delete", None, None),
        ("how-to-delete-a-user", None, None),
        ("sql-delete.html", None, None),
        ("archive/2027/", None, None),
        ("cities/new-york", None, None),
    ],
)
def test_a_link_that_may_act_is_left_out_unless_an_include_spells_it_out(path, signed_out, signed_in):
    assert verdict(path, is_signed_in=False)[0] == signed_out
    reason, include = verdict(path)
    assert reason == verdict(path, "/*", "*")[0] == signed_in
    assert verdict(path, include)[0] is None


def test_an_include_for_one_action_allows_no_other():
    _, include = verdict("items?action=export&id=3")
    assert verdict("items?action=export&id=4", include)[0] is None
    assert verdict("items?action=delete&id=4", "/items*", include)[0] == "verb"
    assert verdict("items/3", "/items/*", mark="confirm")[0] == "confirm"
    assert verdict("items/3", "/items/3", mark="confirm")[0] is None


def test_a_start_vouches_for_its_parameters_and_an_include_widens_its_folder():
    assert verdict("?shop=2", start=f"{HOME}?shop=1")[0] is None
    assert verdict("blog/a.html", "/blog/*", start=f"{HOME}docs/")[0] is None
    assert verdict("blog/a.html", "*.html", start=f"{HOME}docs/")[0] == "outside"


def test_commands_and_titles():
    assert all(
        map(
            anchors.is_a_command,
            ["Delete", "✕ Remove this row", "Mark as read", "Log out", "Löschen", "Close", "Clear cache"],
        )
    )
    assert not any(
        map(
            anchors.is_a_command, ["Deleting files", "Del Monte", "How to delete", "Next", "7", "Clear glass"]
        )
    )


def marks(*named, is_on_a_file=False):
    found = [Anchor(HOME + path, names) for path, *names in named]
    marked = anchors.marks_of(found, is_on_a_file=is_on_a_file)
    return {url.removeprefix(HOME): mark for url, mark in marked.items()}


def test_a_title_among_titles_is_no_command_and_a_button_of_each_row_is_one():
    tickets = [(f"t/{n}", title) for n, title in enumerate(["Leak", "No lid", "Cold tea", "Remove old cups"])]
    buttons = [(f"c/{n}", "Close ticket") for n in range(2)]
    assert marks(*tickets, *buttons, ("t/9", "Delete")) == dict.fromkeys(["c/0", "c/1", "t/9"], "verb")
    assert marks(("t/3", "Remove old cups")) == {"t/3": "verb"}
    assert marks(("t/3", "Remove old cups"), ("t/3", "#3"), ("wiki/Restart", "Restart")) == {}


def test_a_file_s_links_to_files_only_read():
    named = ("delete.html", "DELETE"), ("logout.html", "Log out"), ("x.html?id=1", "Delete")
    assert marks(*named, is_on_a_file=True) == {
        "delete.html": "static",
        "logout.html": "verb",
        "x.html?id=1": "verb",
    }
    assert set(marks(*named).values()) == {"verb"}
    folders = ("cli/reset/", "Reset"), ("users/7/reset/", "Reset")
    assert list(marks(*folders, is_on_a_file=True).values()) == ["static", "verb"]


def test_a_signed_in_crawl_turns_a_list_s_pages_whatever_its_parameters(crawl, site):
    def listing(number, more=""):
        turn = f'<a href="/list?@filter=open&@startwith={number + 1}">next &gt;&gt;</a>' * (number < 2)
        return page(f"List {number}", f"/item{number}", body=turn + more)

    others = """<a href="/list?rate=3&page=2">3</a> <a href="/list?do=shuffle&page=2">Next</a>
        <a href="/list?save=1&page=2" rel="next">Go on</a>"""
    site.pages = {"/": listing(0, others), **{f"/item{n}": page(f"Item {n}") for n in range(3)}}
    site.pages |= {f"/list?@filter=open&@startwith={n}": listing(n) for n in (1, 2)}
    crawl.declare(pool={"browser": {"render": "http", "headers": KEY}})
    for _ in range(2):
        assert crawl.run()["records"] == 6 and set(site.hits()) == set(site.pages)


def test_the_summary_names_one_kind_for_the_same_link_of_many_pages(crawl, site):
    names = ["assam", "oolong", "sencha", "matcha"]
    site.pages = {
        "/": page("Home", *(f"/w/{name}{end}" for name in names for end in ("/edit", "?format=txt")))
    }
    report = crawl.declare(pool={"browser": {"render": "http", "headers": KEY}}).run()
    assert {one["include"]: one["count"] for one in report["leftOut"]} == {"/w/*/edit": 4, "/w/*?format=*": 4}


def test_a_pass_of_format_2_goes_on_without_the_links_that_it_should_not_have_queued(project, crawl, site):
    site.pages = {"/": page("Home", "/a"), "/a": page("A", "/b", "/x/1"), "/b": page("B")}
    crawl.declare()
    for _ in range(2):
        project.guida("workers", "run-one", "q")
    site.pages["/a"] = page("A", "/b", body='<a href="/x/1" data-confirm="Sure?">Go</a>')
    rules = CrawlPlan(project.workspace.config.pools[0]).rules_in_format_2
    project.workspace.db.transact(lambda tx: tx.run("UPDATE passes SET rules = ?, extractor = 1", rules))
    site.hits()
    project.drain()
    assert set(site.hits()) == {"/a", "/b"} and crawl.changes() == [["/", "/a", "/b"], [], []]


def test_only_what_tracks_or_holds_a_session_leaves_a_url():
    kept = ["?utm_zone=31", "?cfid=1", f"?sid={'a' * 32}"]
    assert [links.normalised(HOME + query)[0] for query in kept] == [HOME + query for query in kept]
    assert links.normalised(f"{HOME}?CFID=1&CFTOKEN=2&utm_source=x")[0] == HOME
    forum = [f"{HOME}topic?t={n}&sid={'a' * 32}" for n in range(3)]
    assert links.normalised(links.without_session_id(forum, "")[0])[0] == f"{HOME}topic?t=0"
    stories = [f"{HOME}story?sid={digit * 32}" for digit in "abc"]
    assert links.without_session_id(stories, "") == stories


@pytest.mark.parametrize("render", ["http", "light", "browser"])
def test_no_route_leads_a_signed_in_crawl_to_an_action(crawl, site, new_site, render):
    other = new_site()
    marked = """<a href="/x/1" onclick="return confirm('Sure?')">One</a> <a href="/x/1"><img alt=""></a>
        <a href="/x/2" data-method="post">Two</a> <a href="/x/3">Delete</a> <a href="/x/4" title="Remove">✕</a>
        <a href="/x/10"><img alt="Delete"></a> <a href="/x/11"><i class="fa fa-trash"></i></a>
        <a href="/x/12" data-remote="true">Quote</a>
        <a href="/post/1" data-turbo-method="delete">Destroy</a> <a href="/post/1">Post</a>"""
    site.pages = {
        "/": page("Home", "/status", "/meta", "/script", "/away", "/x/5/delete", body=marked),
        "/post/1": page("Post"),
        "/status": redirect("/x/6/delete"),
        "/meta": '<meta http-equiv="refresh" content="0; url=/x/7/delete">',
        "/script": "<p>Moving</p><script>location = '/x/8/delete'</script>",
        "/away": redirect(f"{other.url}/"),
        "/sitemap.xml": f"<urlset><url><loc>{site.url}/x/9/delete</loc></url></urlset>",
    }
    browser = {"render": render, "robots": False, "headers": KEY}
    report = crawl.declare(sitemaps=True, pool={"browser": browser}).run()
    assert not [path for path in site.hits() if path.startswith("/x/")] and not other.log
    assert set(crawl.records()) - {"/script"} == {"/", "/post/1"}
    assert {one["reason"] for one in report["leftOut"]} == {"confirm", "method", "script", "verb"}


@pytest.mark.parametrize("render", ["http", "light", "browser"])
def test_a_pasted_cookie_signs_a_crawl_in(project, site, render):
    site.pages = {"/": page("Home", "/a", "/7/delete"), "/a": page("A")}
    options = "--render", render, "--throttle", 0, "--header", "cookie: id=7; theme=dark"
    project.guida("crawl", site.url, *options)
    assert {path: site.headers[path]["Cookie"] for path in site.hits()} == dict.fromkeys(
        site.pages, "id=7; theme=dark"
    )


@pytest.mark.parametrize(
    ("request_line", "body", "writes"),
    [
        ("DELETE /notes/7", "", True),
        ("POST /api.php", "action=options&optionname=limit&token=9f8a7b6c5d", True),
        ("POST /notes/mark-read", "", True),
        ("POST /graphql", '{"query": "mutation { seen(id: 7) }"}', True),
        ("POST /graphql", '{"query": "query { notes { text } }"}', False),
        ("POST /admin-ajax.php", "action=load_more&_wpnonce=9f8a7b6c5d", False),
        ("POST /api/getDataSet", "", False),
        ("POST /auth/token/update", "", False),
    ],
)
def test_a_page_s_own_request_writes_only_if_it_shows_a_sign_of_that(request_line, body, writes):
    method, path = request_line.split()
    assert page_posts.may_write(method, f"http://a.test{path}", body.encode()) == writes


@pytest.mark.parametrize("render", ["light", "browser"])
def test_a_signed_in_crawl_holds_back_what_a_page_would_write_and_not_what_it_reads(crawl, site, render):
    script = """<script>
        fetch("/api", {method: "POST", body: "action=save_view"}).catch(() => {});
        fetch("/search", {method: "POST"}).then(r => r.text()).then(text => document.querySelector("p").append(text));
    </script>"""
    site.pages = {"/": page("Home", body=f"<p>Found: </p>{script}"), "/search": "tea"}
    crawl.declare(pool={"browser": {"render": render, "headers": KEY}}).run()
    assert set(site.hits()) == {"/", "/search"} and "Found: tea" in crawl.records()["/"]["markdown"]


def test_a_page_of_an_earlier_pass_and_a_script_s_links_pass_the_gate_too(project, crawl, site):
    site.pages = {"/": page("Home", "/list"), "/list": page("List", "/7/delete"), "/7/delete": page("Sure?")}
    crawl.declare().run()
    site.pages["/list"] = 500
    site.hits()
    browser = {"render": "http", "headers": KEY}
    crawl.declare(pool={"browser": browser}).run(code=1)
    assert set(site.hits()) == {"/", "/list"}

    site.pages["/list"] = page("List", "/7/delete", "/?_wpnonce=1")
    script = "await g.nav.navigateToUrl(g.input.url); await g.queue.enqueueLinks(); g.queue.commit()"
    project.pool("a.js", script, queue="links", browser=browser)
    project.enqueue([{"url": f"{site.url}/"}], queue="links", key_field="url")
    project.drain()
    assert set(site.hits()) == {"/", "/list"}
