"""`guida run`, and the parts of `g` that need no browser."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from guida_cli import connect
from tests.harness import both_stores_long, until

BIG = 9007199254740993


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("a.js", "function main() { console.log('said', { n: 1 }); return g.input }"),
        ("a.js", "const main = async () => { await g.sleep(1); g.log('said'); return g.input }"),
        ("a.py", "async def main(g):\n  print('said')\n  return g.input"),
        ("a.py", "import os\ndef main(g):\n  os.system('echo said')\n  return g.input"),
    ],
)
def test_run_prints_only_the_result_and_keeps_digits(project, script, code):
    project.write(script, code)
    given = {"id": BIG, "text": "é\0\ud800[/x]"}
    done = project.guida("run", script, "--input", json.dumps(given))
    assert json.loads(done.stdout) == given
    assert "said" in done.stderr


@pytest.mark.parametrize(
    "code",
    [
        'g.store.put("out", "n", g.store.count("out") + 1)',
        '(async () => { await g.sleep(20); setTimeout(() => g.store.put("out", "n", 1), 20) })()',
        'async function main() { await null; g.store.put("out", g.store.count("out") || "n", 1) }\nmain();',
    ],
    ids=["top level", "left running", "calls main itself"],
)
def test_a_script_with_no_main_to_call_runs_once_and_to_its_end(project, code):
    assert project.run("top.js", code) is None
    assert project.results() == {"n": 1}


def test_scripts_import_shared_files_and_have_the_standard_globals(project):
    project.write("lib/common.js", "exports.host = (url) => new URL(url).host")
    project.write("lib/modern.mjs", "export const euros = (n) => new Intl.NumberFormat('de').format(n)")
    project.write("scripts/helpers.py", "def double(n): return 2 * n")
    javascript = """
        const { host } = require("../lib/common.js");
        const { euros } = await import("../lib/modern.mjs");
        const main = () => [host("http://a.test:81/"), euros(1234.5)];
    """
    assert project.run("scripts/a.js", javascript) == ["a.test:81", "1.234,5"]
    assert project.run("scripts/queue.py", "from helpers import double\ndef main(g): return double(4)") == 8


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ("a.js", "function main() {\n  require('./lib.js').go();\n}", "lib.js:2: TypeError"),
        (
            "a.js",
            "async function main() {\n  await null;\n  await g.http.get('ftp://x');\n}",
            "a.js:3: cannot open ftp",
        ),
        (
            "a.js",
            "function main() {\n  g.workspace.readFile('../x');\n}",
            'a.js:2: "../x" is outside the workspace',
        ),
        (
            "a.js",
            "async function main() {\n  setTimeout(() => oops, 1);\n  await g.sleep(9e6);\n}",
            "a.js:2: ReferenceError",
        ),
        ("a.js", "function main() { throw 'text' }", "a.js: the script threw 'text'"),
        ("a.js", "1;\nprocess.exit(4)", "a.js:2: Error: process.exit(4)"),
        ("a.py", "import json\ndef main(g):\n  json.loads('{')", "a.py:3: json.decoder.JSONDecodeError"),
        (
            "a.py",
            "async def main(g):\n  g.workspace.read_file('.guida/store.db')",
            'a.py:2: ".guida/store.db" is in',
        ),
        (
            "a.py",
            "async def main(g):\n  g.queue.commit(7)",
            "a.py:2: this script has not checked out an item 7",
        ),
    ],
)
def test_errors_name_the_file_and_the_line(project, script, code, message):
    project.write("lib.js", "exports.go = () =>\n  null.field;")
    project.write(script, code)
    done = project.guida("run", script, code=1)
    assert message in done.stderr and done.stdout == ""
    assert message in project.json("tasks", "list")[0]["error"]


def test_secrets_are_masked_in_logs_and_errors(project):
    project.env["TOKEN"] = "s3cr&t/é"
    project.write(
        "say.js", "const t = g.secret('TOKEN'); g.log(t, { t }, encodeURIComponent(t)); throw Error(t)"
    )
    project.write("say.py", "def main(g):\n  t = g.secret('TOKEN')\n  print(t)\n  raise KeyError(t)")
    said = "".join(project.guida("run", script, code=1).stderr for script in ("say.js", "say.py"))
    stored = "".join(project.guida("tasks", "show", id).stdout for id in (1, 2))
    assert "s3cr" not in said + stored
    assert '*** {"t":"***"} ***' in stored and "KeyError: '***'" in stored


def test_files_stay_within_the_workspace(project, tmp_path_factory):
    (project.root / "out").symlink_to(tmp_path_factory.mktemp("outside"))
    found = project.run(
        "files.js",
        """
        function main() {
          const w = g.workspace;
          w.writeFile("data/a.txt", "one\\r\\n");
          w.writeFile("data/a.txt", "zwö", { append: true });
          let refusal;
          try { w.writeFile("out/x", "") } catch (error) { refusal = error.message }
          const names = w.list().map((entry) => entry.name);
          return [w.readFile("data/a.txt"), names, w.getEntry("data").type, w.getEntry("no"), refusal];
        }
        """,
    )
    file = {"path": "data/a.txt", "content": "one\r\nzwö"}
    assert found == [file, ["data", "files.js", "out"], "directory", None, '"out/x" is outside the workspace']


def test_threads_and_processes_that_write_one_file_lose_nothing(project):
    code = """
        import threading
        from concurrent.futures import ThreadPoolExecutor

        def main(g):
            together = threading.Barrier(8, timeout=30)

            def write(thread):
                for n in range(20):
                    together.wait()
                    g.workspace.write_file(f"lines/{n}", f"{g.input}{thread}" * 5000 + "\\n", append=True)
                    g.workspace.write_file("whole/file", str(thread) * 5000)
                    g.workspace.list("whole")

            with ThreadPoolExecutor(8) as threads:
                list(threads.map(write, range(8)))
    """
    project.write("write.py", code)
    writers = [project.start("run", "write.py", "--input", number) for number in (1, 2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    lines = [f"{number}{thread}" * 5000 for number in (1, 2) for thread in range(8)]
    for n in range(20):
        assert sorted((project.root / f"lines/{n}").read_text().split()) == lines
    assert (project.root / "whole/file").read_text() in [str(thread) * 5000 for thread in range(8)]


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append((self.command, self.headers["Content-Type"], body, self.headers["Cookie"]))
        self.send_response(418 if self.path == "/teapot" else 200)
        self.send_header("Content-Type", "text/plain; charset=iso-8859-1")
        self.send_header("Set-Cookie", "id=7")
        self.end_headers()
        self.wfile.write(b"caf\xe9")

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def echo():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_http_sends_bodies_keeps_cookies_and_answers_any_status(project, echo):
    answer = project.run(
        "http.js",
        """
        async function main() {
          await g.http.post(g.input, { id: 9007199254740993n });
          await g.http.post(g.input, { body: "<a/>", contentType: "text/xml" });
          const contentType = "application/x-www-form-urlencoded";
          await g.http.request("put", g.input, { body: { a: "b c" }, contentType });
          const injected = await g.http.get(g.input, { headers: { a: "b\\r\\nc: d" } }).catch(() => "refused");
          return [await g.http.get(g.input + "/teapot"), injected];
        }
        """,
        "--input",
        json.dumps(echo.url),
    )
    assert echo.seen == [
        ("POST", "application/json", f'{{"id":{BIG}}}', None),
        ("POST", "text/xml", "<a/>", "id=7"),
        ("PUT", "application/x-www-form-urlencoded", "a=b+c", "id=7"),
        ("GET", None, "", "id=7"),
    ]
    response, injected = answer
    assert (response["status"], response["ok"], response["body"], injected) == (418, False, "café", "refused")
    assert response["headers"]["set-cookie"] == "id=7"


def test_a_request_that_is_not_awaited_is_still_sent(project, echo):
    project.pool("push.js", "function main() { g.http.post(g.input, 'x'); g.queue.commit(); }")
    project.enqueue([echo.url] * 3)
    project.drain()
    assert len(echo.seen) == 3


STARTER = """
    async function main() {
      const throttle = { requestsPerMinute: 0 };
      g.workers.start({ workers: [{ queue: "q", script: "work.js", concurrency: 2, throttle }] });
      await g.sleep(200);
      for (let n = 0; n < 5; n++) g.queue.enqueue("q", n);
      if (g.input.fail) throw new Error("after starting");
      return g.workers.status().map((pool) => [pool.queue, pool.concurrency]);
    }
"""


@pytest.mark.parametrize("fail", [False, True])
def test_pools_that_a_script_starts_outlive_it(project, fail):
    project.write("work.js", "await g.sleep(50); g.queue.commit()")
    project.write("start.js", STARTER)
    done = project.guida("run", "start.js", "--input", json.dumps({"fail": fail}), code=int(fail))
    assert done.stdout == ("" if fail else '[["q",2]]\n')
    assert project.counts().done == 5


def test_run_detached_returns_the_result_and_leaves_the_pools_working(project):
    project.write("work.js", "while (!g.workspace.getEntry('go')) await g.sleep(10); g.queue.commit()")
    assert project.run("start.js", STARTER, "--detach") == [["q", 2]]
    assert project.counts().done == 0
    project.write("go", "")
    until(lambda: project.status()["state"] == "stopped")
    assert project.counts().done == 5


@both_stores_long
def test_scripts_read_and_retry_dead_letters(project):
    project.pool("die.js", "g.queue.abort(null, 'no')", maxRetries=0)
    project.enqueue([{"id": BIG}, 2, 3])
    project.drain(code=1)
    seen = project.run(
        "mend.js",
        """
        function main() {
          const dead = g.queue.deadLetter("q");
          return [
            dead[0].data, Boolean(Date.parse(dead[0].deadLetteredAt)), g.queue.deadLetter("q", { offset: 2 }).length,
            g.queue.retry("q", dead[0].deadLetterId), g.queue.retry(dead[1].deadLetterId), g.queue.retry("other", 3),
            g.queue.count("q"), g.queue.count("dead_q"), g.queue.queues(), g.queue.clear("q"), g.queue.peek("q"),
          ];
        }
        """,
    )
    assert seen == [{"id": BIG}, True, 1, True, True, False, 2, 1, ["q"], 2, None]


@pytest.mark.parametrize("workers", [1, 2])
def test_what_a_pools_javascript_returns_reaches_its_outcome_unless_it_is_no_json(project, workers):
    script = """
        function main() {
          const found = { receipt: g.input.n * 2 };
          if (g.input.n === 2) found.itself = found;
          g.queue.commit();
          return found;
        }
    """
    project.pool("a.js", script, concurrency=workers)
    project.enqueue([{"n": 1}, {"n": 2}])
    project.drain()
    with connect(project.root) as ws:
        assert [(row["status"], row.get("receipt")) for row in ws.outcomes("q")] == [
            ("done", 2),
            ("done", None),
        ]
