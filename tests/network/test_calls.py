"""What `g.http` sends and gives, and the calls that JavaScript makes in its own way."""

import json
from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from guida_cli.rules.patterns import UrlPattern

SCRIPTS = {
    "a.js": """async function main() {
      const url = g.input.url;
      await g.http.post(url, { json: { a: [1] }, query: { tags: ["x y", 2], on: true, off: null } });
      await g.http.post(url, { form: { name: "é&" } });
      await g.http.post(url, { query: "{ teas }" });
      await g.http.post(url, { form: "contact", name: "Ada" });
      const saved = await g.http.get(g.input.file, { saveTo: "in/file" });
      const [file, data] = [await g.http.get(g.input.file), await g.http.get(g.input.data)];
      return [saved.ok, saved.body, [...file.bytes()], data.json(), Object.keys(data).length];
    }""",
    "a.py": """def main(g):
        url = g.input["url"]
        g.http.post(url, json={"a": [1]}, query={"tags": ["x y", 2], "on": True, "off": None})
        g.http.post(url, form={"name": "é&"})
        g.http.post(url, {"query": "{ teas }"})
        g.http.post(url, {"form": "contact", "name": "Ada"})
        saved = g.http.get(g.input["file"], save_to="in/file")
        file, data = g.http.get(g.input["file"]), g.http.get(g.input["data"])
        return [saved.ok, saved.body, [*file.bytes()], data.json(), 6]
    """,
}


def test_json_form_query_bytes_and_saving_in_both_languages(project, site):
    urls = {
        "url": site.page("", path="/take") + "?sig=%2f",
        "file": site.page(bytes([0, 200, 255]), kind="application/pdf"),
        "data": site.page('{"é": 1}'.encode("utf-8-sig"), kind="application/json"),
    }
    for name, script in SCRIPTS.items():
        site.requests.clear()
        assert project.run(name, script, "--input", json.dumps(urls)) == [
            True,
            "",
            [0, 200, 255],
            {"é": 1},
            6,
        ]
        assert (project.root / "in/file").read_bytes() == bytes([0, 200, 255])
        assert [
            (one.path[6:], one.headers["Content-Type"][12:], one.body) for one in site.asked_for("/take")
        ] == [
            ("sig=%2f&tags=x+y&tags=2&on=true", "json", b'{"a":[1]}'),
            ("sig=%2f", "x-www-form-urlencoded", b"name=%C3%A9%26"),
            ("sig=%2f", "json", b'{"query":"{ teas }"}'),
            ("sig=%2f", "json", b'{"form":"contact","name":"Ada"}'),
        ]


def test_javascripts_standard_objects_are_sent_as_what_they_are_or_refused(project, site):
    script = """async function main() {
      const fields = new URLSearchParams("a=1&a=2");
      await g.http.post(g.input, Buffer.from([0, 255]), { query: fields, headers: new Headers({ "X-Key": "k" }) });
      await g.http.post(g.input, { form: fields });
      try { await g.http.post(g.input, fields) } catch (error) { return error.message }
    }"""
    assert "Give text fields as {form}" in project.run(
        "a.js", script, "--input", json.dumps(site.page("", path="/"))
    )
    sent = [(one.path, one.headers["X-Key"], one.body) for one in site.requests]
    assert sent == [("/?a=1&a=2", "k", b"\0\xff"), ("/", None, b"a=1&a=2")]


def test_a_body_that_is_cut_short_or_refused_leaves_the_file_as_it_was(project, site):
    def cut_short(request):
        request.begin(headers={"Content-Length": 99})
        request.write("half")

    script = """async function main() {
      const refused = await g.http.get(g.input[0], { saveTo: "out/file" });
      return [refused.body, await g.http.get(g.input[1], { saveTo: "out/file" }).catch(() => "threw")];
    }"""
    old = project.write("out/file", "old")
    urls = json.dumps([site.page("no", status=403), site.route(cut_short)])
    assert project.run("a.js", script, "--input", urls) == ["no", "threw"]
    assert (old.read_text(), [*old.parent.iterdir()]) == ("old", [old])


def test_regular_expressions_functions_and_responses_in_javascript_and_an_unseen_error_page(project, site):
    form = f"<form method=post action={site.page('no', status=403)}><button>Save</button></form>"
    page = site.page(
        f"<p></p>{form}<script>fetch('/data').then(() => document.querySelector('p').append('7 Teas'))</script>"
    )
    site.page("[1]", path="/data", kind="application/json")
    script = """
    await g.dom.captureResponses(/DATA$/i);
    await g.nav.navigateToUrl(g.input);
    const text = await g.dom.waitForText("p", /(?<count>\\d) teas/i);
    const tag = await g.dom.waitForFunction((css) => document.querySelector(css).tagName, "p");
    g.log(text, tag, (await g.dom.responses(/data/)).map((one) => one.json()), await g.nav.currentUrl() === g.input);
    await g.dom.click("text=Save");
    g.queue.commit();
    """
    project.pool("a.js", script, maxRetries=0)
    project.enqueue([page])
    said = project.guida("workers", "start", "--drain", code=1).stderr
    assert "7 Teas P [[1]] true" in said
    assert "is a dead letter: the last action went wrong" in said and "answered 403" in said


@given(st.text("ab/*", max_size=8), st.text("ab/", max_size=8))
def test_a_star_in_a_pattern_stands_for_any_text(pattern, path):
    assert UrlPattern(f"/{pattern}").matches(f"http://a/{path}#b") == fnmatchcase(path, pattern)
