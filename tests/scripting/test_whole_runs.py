"""A script's `main` runs once, and what it starts either lands with its item or fails the attempt."""

import pytest

from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.scripts import load

DECLARED = "async function main() { await null; RUN }\n"
CONSTANT = "const main = async () => { RUN };\n"
JAVASCRIPT = {
    "comment": f"{DECLARED}/*\nmain() is guida's to call\n*/ `\nmain()`",
    "indented": f"{DECLARED}try {{\n  await main();\n}} finally {{}}",
    "assigned": f"{CONSTANT}const r = await main(g);",
    "caught": f"{CONSTANT}main().catch(console.error);",
    "guarded": f"{DECLARED}if (require.main === module) main(); module.exports = {{ main }};",
    "later": f"{CONSTANT}ready = false; g.sleep(5).then(() => ready = true).then(main);",
    "timer": f"{DECLARED}ready = false; setTimeout(() => {{ ready = true; main() }}, 5);",
    "destructured": "const { main } = { main() { RUN } }; main();",
    "undeclared": "main = () => { RUN }; main();",
    "twice declared": f"{DECLARED}{DECLARED} main();",
    "recursive": "async function main(_, n = 2) { await null; if (n) await main(g, n - 1); else { RUN } }",
    "strict": f"{CONSTANT}ready = (function () {{ return !this }})(); main();",
}
PYTHON = {
    "if name": "def main(g): RUN\nif __name__ == '__main__': main(None)",
    "call": "import sys\ndef main(g=None): RUN\nsys.exit(main())",
    "asyncio": "import asyncio\nasync def main(g): RUN\ntry: asyncio.run(main(g))\nexcept: raise SystemExit(1)",
}


def work(project, scripts, items, code=0, **fields):
    """Drains one pool for each script, all in one process."""
    pools = []
    for number, (name, text) in enumerate(scripts.items()):
        queue, _, suffix = name.rpartition(".")
        project.write(f"s{number}.{suffix}", text.replace("NAME", queue))
        pools.append({"queue": queue, "script": f"s{number}.{suffix}", "maxRetries": 0, **fields})
    project.pools(*pools)
    for pool in pools:
        project.enqueue(items, queue=pool["queue"])
    return project.guida("workers", "start", "--drain", code=code)


def errors(project):
    with project.reading() as tx:
        return dict(tx.rows("SELECT queue, last_error FROM items WHERE state = 'dead'"))


def test_main_runs_once_however_the_file_is_written(project):
    append = 'g.workspace.writeFile("runs", `NAME ${ready}\\n`, { append: true }); g.queue.commit()'
    scripts = {
        f"{name}.js": ('"use strict"; ' * (name == "strict") + f"let ready = true;\n{code}").replace(
            "RUN", append
        )
        for name, code in JAVASCRIPT.items()
    }
    append = 'g.workspace.write_file("runs", "NAME true\\n", append=True); g.queue.commit()'
    scripts |= {f"{name}.py": code.replace("RUN", append) for name, code in PYTHON.items()}
    work(project, scripts, [1, 2])
    runs = (project.root / "runs").read_text().splitlines()
    assert sorted(runs) == sorted(f"{name} true" for name in [*JAVASCRIPT, *PYTHON] * 2)


def test_a_python_file_that_goes_on_after_calling_main_is_refused_before_main_runs(project):
    project.write("a.py", "def main(g=None): 1 / 0\nmain()\nprint('after')")
    with pytest.raises(SetupError, match=r"a\.py:2: the file calls main while it is imported"):
        load(project.root, "a.py")


CONNECTION = """
    const net = require("net"), waiting = [];
    const { write } = require("stream").Duplex.prototype; // Unseen by guida, as if the server were elsewhere.
    const server = net.createServer((s) => s.on("data", (d) => write.call(s, d))).listen(0, "127.0.0.1");
    let socket;
    exports.ready = new Promise((resolve) => server.on("listening", () => {
      socket = net.connect(server.address().port, "127.0.0.1", resolve).on("data", () => waiting.shift()());
    }));
    exports.query = (callback) => { waiting.push(callback); socket.write("?") };
    exports.store = (done) => exports.query(() => { done(); g.store.put("out", "first", 1) });
"""
SAVE = 'g.store.put("out", `NAME ${g.input}`, g.input)'


def javascript(body):
    head = 'const db = require("./db.js"); await db.ready;' if "db." in body else ""
    return f"{head}async function main() {{\n{body};\ng.queue.commit() }}"


def python(body, kind="async def"):
    return (
        "import asyncio, threading, time\nfrom concurrent.futures import ThreadPoolExecutor\n"
        "threads = ThreadPoolExecutor(1)\n"
        "def save(g): time.sleep(0.01); g.store.put('out', f'NAME {g.input}', g.input)\n"
        "async def later(g): await g.sleep(5); save(g)\n"
        "async def broken(g): await g.sleep(5); raise KeyError('oops')\n"
        f"{kind} main(g):\n  {body}\n  g.queue.commit()"
    )


def test_work_that_is_not_awaited_lands_with_its_item(project):
    project.write("db.js", CONNECTION)
    bodies = {
        "kept connection": f"await new Promise((done) => db.query(() => {{ done(); {SAVE} }}))",
        "callback": f"db.query(() => {SAVE})",
        "forEach": f"[1].forEach(async () => {{ await require('timers/promises').setTimeout(9); {SAVE} }})",
        "then": f"g.sleep(5).then(() => {SAVE})",
        "timer": f"setTimeout(() => {SAVE}, 5); clearTimeout(setTimeout(main, 9e6)); setInterval(() => {{}}, 5)",
        "race": f"g.sleep(20).then(() => {SAVE}); await Promise.race([g.sleep(1), g.sleep(9e6)])",
        "never": f"new Promise(() => {{}}).then(() => {{}}); {SAVE}",
        "undeclared": f"if (g.input == 1) leak = 1; if ((typeof leak == 'number') == (g.input == 1)) {SAVE}",
        "global": f"globalThis.n = (globalThis.n ?? 0) + 1; if (n == g.input) {SAVE}",
    }
    scripts = {f"{name}.js": javascript(body) for name, body in bodies.items()}
    scripts["task.py"] = python("asyncio.create_task(later(g))")
    scripts["call_later.py"] = python("asyncio.get_running_loop().call_later(0.01, save, g)")
    scripts["thread.py"] = python("threading.Thread(target=save, args=[g]).start()", "def")
    scripts["executor.py"] = python("threads.submit(save, g)", "def")
    done = work(project, scripts, [1, 2, 3], code=None)
    assert errors(project) == {} and "is lost" not in done.stderr
    assert project.results() == {f"{name[:-3]} {n}": n for name in scripts for n in (1, 2, 3)}


def test_work_that_cannot_land_fails_the_attempt_despite_its_commit(project):
    project.write("db.js", CONNECTION)
    scripts = {
        "throws.js": javascript("[1].forEach(async () => { await g.sleep(5); oops })"),
        "endless.js": javascript(f"setTimeout(() => {SAVE}, 9e6)"),
        "global g.js": javascript("await new Promise(db.store)"),
        "raises.py": python("asyncio.create_task(broken(g))"),
        "gathers.py": python("asyncio.gather(broken(g))"),
        "forever.py": python("asyncio.create_task(hang(g))") + "\nasync def hang(g): await g.sleep(9e6)",
        "forgets.py": python("later(g)"),
    }
    work(project, scripts, [1, 2], code=1, timeout=0.6)
    expected = {
        "throws": "s0.js:2: ReferenceError",
        "endless": "work that it started at s1.js:2 had not ended",
        "global g": "db.js:9: Error: g.store.put was called for an earlier item",
        "raises": "KeyError: 'oops'",
        "gathers": "KeyError: 'oops'",
        "forever": "work that it started at s5.py:8 had not ended",
        "forgets": "coroutine 'later' was never awaited (s6.py:8)",
    }
    found = errors(project)
    assert {
        name: words if words in found.get(name, "") else found.get(name) for name, words in expected.items()
    } == expected
    assert project.results() == {"first": 1}


def test_a_set_and_a_map_are_stored_with_their_contents(project):
    code = """
        function main() {
          g.store.put("out", "k", { set: new Set([1, 2]), map: new Map([["a", new Set("b")]]) });
          try {
            g.store.put("out", "lossy", new Map([[{}, 1]]));
          } catch (error) {
            return [error.message, JSON.stringify(new Set([1]))];
          }
        }
    """
    refusal, as_libraries_see_it = project.run("a.js", code)
    assert ("keys must be" in refusal, as_libraries_see_it) == (True, "{}")
    assert project.results() == {"k": {"set": [1, 2], "map": {"a": ["b"]}}}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("async function Main() { g.log(1) }", "nothing calls Main"),
        ("module.exports = async (g) => g.log(1)", "nothing calls module.exports"),
        ("exports.main = async () => g.log(1)", "nothing calls exports.main"),
        ("function* main() { g.log(1) }", "main is a generator"),
        ("function main() { process.exitCode = 3 }", "process.exitCode to 3"),
        ("async function main() { throw new Error('no') }\nmain().catch(console.error)", "a.js:1: Error: no"),
        ("function main() { throw new Error('no') }\ntry { main() } catch {}", "a.js:1: Error: no"),
    ],
)
def test_a_script_that_ran_nothing_or_hid_its_failure_is_no_success(project, code, words):
    project.write("a.js", code)
    assert words in project.json("run", "a.js", code=1)["error"]


@pytest.mark.parametrize(
    "code",
    [
        "function unused() {}\ng.store.put('out', 'k', 1)",
        "function unused() {}\nsetTimeout(() => g.store.put('out', 'k', 1), 5)",
        "let n = 0; async function main() { if (!n++) throw 1; g.store.put('out', 'k', 1) }\nmain().catch(main)",
    ],
)
def test_one_that_did_its_work_is(project, code):
    project.run("a.js", code)
    assert project.results() == {"k": 1}
