"""Crawls of WordPress, MediaWiki and DokuWiki, each checked against the application's own database."""

import re

import pytest

from tests.real.php_sites import SECRET, DokuWiki, MediaWiki, WordPress, mark_of, text_of

QUICKLY = "--throttle", 0
NO_CHANGES = {"new": set(), "changed": set(), "gone": set()}


@pytest.fixture(params=[WordPress, MediaWiki, DokuWiki])
def site(request, serve, tmp_path_factory):
    return request.param(serve, tmp_path_factory.mktemp("site"))


def crawl(project, start, *options):
    """Returns the report. A wiki's links to unwritten pages are dead letters, so any exit code goes."""
    [report] = project.json("crawl", start, *QUICKLY, "-o", "out/", *options, code=None)["passes"]
    assert not (report["problem"] or report["withheld"] or report["alerts"]), report
    return report


def files(project):
    """The text of each, by its URL."""
    texts = (file.read_text() for file in (project.root / "out").rglob("*.md"))
    return {re.search('url: "(.*)"', text)[1]: text for text in texts}


def holders(project, title):
    return [url for url, text in files(project).items() if mark_of(title) in text]


def changes(project, report):
    found = project.json("store", "changes", report["queue"])
    return {kind: {one["key"] for one in found[kind]} for kind in NO_CHANGES}


def differences(before, after):
    rows = {name: set(before.get(name, ())) ^ set(after.get(name, ())) for name in {*before, *after}}
    return {name: [str(row)[:200] for row in rows[name]] for name in rows if rows[name]}


def signed_in(project, site):
    if isinstance(site, MediaWiki):
        site.make_private()
    project.write("login.py", site.login)
    return "--login", "login.py", "--ignore-robots"


@pytest.mark.parametrize("render", ["http", "light", "auto", "browser"])
def test_an_administrator_s_crawl_changes_nothing_and_gets_the_private_pages(project, site, render):
    options = *signed_in(project, site), "--render", render
    before = site.state()
    report = crawl(project, site.start, *options)
    print(report["pages"], "pages;", {one["reason"] for one in report["leftOut"]})
    assert differences(before, site.state()) == {}
    for title, url in site.articles().items():
        assert url in holders(project, title)


@pytest.mark.parametrize("render", ["http", "browser"])
def test_a_crawl_of_the_dashboard_of_wordpress_trashes_nothing(project, serve, tmp_path_factory, render):
    site = WordPress(serve, tmp_path_factory.mktemp("site"))
    before = site.state()
    report = crawl(project, f"{site.url}wp-admin/", *signed_in(project, site), "--render", render)
    # WordPress tidies its widgets and its rewrite rules when their screens are opened.
    found = differences(before, site.state())
    print(report["pages"], "pages;", found)
    assert found.keys() <= {"options", "postmeta"}
    assert all(
        re.search("widget|rewrite_rules|privacy_policy|_flush", row)
        for rows in found.values()
        for row in rows
    )
    assert SECRET in files(project)[f"{site.url}wp-admin/edit.php"]
    assert sum(one["count"] for one in report["leftOut"] if one["reason"] == "token") > 20


def test_the_default_command_gives_a_file_for_each_article(project, site):
    crawl(project, site.start)
    public = {
        title: url for title, url in site.articles().items() if title != SECRET or isinstance(site, MediaWiki)
    }
    print(sorted(files(project)))
    assert {title: holders(project, title) for title in public} == {
        title: [url] for title, url in public.items()
    }
    assert not [
        url for url in files(project) if re.search("action=|do=|oldid|rev=|Special:|wp-login|feed", url)
    ]


def test_changes_are_what_was_done_to_the_site(project, site):
    crawl(project, site.start, "--render", "http")
    assert changes(project, crawl(project, site.start, "--render", "http")) == NO_CHANGES

    before = site.articles()
    site.write("Assam", text_of("Assam") + " It is malty.")
    site.delete("Oolong")
    site.write("Matcha", text_of("Matcha"))
    found = changes(project, crawl(project, site.start, "--render", "http"))
    after = site.articles()
    print(found)
    assert (found["new"], found["gone"]) == ({after["Matcha"]}, {before["Oolong"]})
    # The pages that list articles have changed too.
    assert found["changed"] & set(after.values()) == {after["Assam"]}
    assert (holders(project, "Oolong"), holders(project, "Matcha")) == ([], [after["Matcha"]])


@pytest.mark.parametrize("render", ["http", "browser"])
def test_after_the_session_has_expired_it_signs_in_again(project, site, render):
    options = *signed_in(project, site), "--render", render
    crawl(project, site.start, *options)
    site.end_sessions()
    site.write(SECRET, text_of(SECRET) + " They have risen.", *["private"] * isinstance(site, WordPress))
    found = changes(project, crawl(project, site.start, *options))
    url = site.articles()[SECRET]
    assert project.results("sign-ins") == {"count": 2}
    assert "They have risen" in files(project)[url] and not found["gone"]
    assert found["changed"] & set(site.articles().values()) == {url}


def test_a_new_dokuwiki_asks_not_to_be_indexed_and_the_crawl_says_how_to_go_on(
    project, serve, tmp_path_factory
):
    site = DokuWiki(serve, tmp_path_factory.mktemp("site"))
    site.delay_indexing()
    said = project.guida("crawl", site.start, *QUICKLY, "--render", "http", code=1).stdout
    assert "marked noindex" in said and "--ignore-robots" in said
