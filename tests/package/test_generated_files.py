"""Types, schemas, references and completion: what tells a user about guida before anything runs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest
from jsonschema import Draft202012Validator

import codegen
from codegen import command_reference, surface

TSC = shutil.which("tsc") or shutil.which("tsc", path=codegen.ROOT / ".venv/node_modules/.bin")


@pytest.mark.parametrize("name", codegen.FILES)
def test_generated_files_have_not_drifted(name):
    assert (codegen.ROOT / name).read_text("utf-8") == codegen.FILES[name](), "run `python -m codegen`"


def test_every_command_and_option_has_help():
    lacking = []
    for context in command_reference.commands():
        lacking += [] if context.command.help else [context.command_path]
        lacking += [f"{context.command_path}: {one.name}" for one in context.command.params if not one.help]
    assert lacking == []


def test_every_namespace_and_call_has_help():
    for namespace in surface.namespaces():
        parts = [namespace.kind, *namespace.values.values(), *(call.function for call in namespace.calls)]
        assert [part.__qualname__ for part in parts if not surface.doc(part)] == []


def test_init_again_refreshes_what_it_generated_and_nothing_else(project):
    project.guida("init")
    declarations = project.root / "guida-types/guida.d.ts"
    current = declarations.read_text()
    assert project.json("init")["written"] == []

    declarations.write_text(current.replace("enqueue", "older"))
    mine = [
        project.write(name, "{}")
        for name in ("jsconfig.json", "queues.json", "guida-types/queues.schema.json")
    ]
    (project.root / "scripts/page.py").unlink()
    assert project.guida("init").stdout == f"Wrote guida-types/guida.d.ts in {project.root}.\n"
    assert declarations.read_text() == current
    assert [file.read_text() for file in mine] == ["{}"] * 3


def test_the_starter_config_names_a_schema_that_finds_mistakes(project):
    project.guida("init")
    config = json.loads((project.root / "queues.json").read_text())
    schema = Draft202012Validator(json.loads((project.root / config["$schema"]).read_text()))
    assert schema.is_valid(config)
    assert schema.is_valid(json.loads((codegen.ROOT / "queues.json").read_text()))
    config["pools"][0]["concurency"] = 2
    assert not schema.is_valid(config)


@pytest.mark.skipif(not TSC, reason="needs TypeScript's tsc")
def test_tsc_passes_the_samples_and_finds_each_mistake(project):
    project.guida("init")
    shutil.copytree(codegen.ROOT / "samples", project.root / "samples")
    project.write("shared.js", "module.exports = { twice: (n) => 2 * n };")
    project.write(
        "right.js",
        """
        const { twice } = require("./shared.js");
        const fs = require("node:fs");
        async function main() {
          g.workers.start({ workers: ["a", { queue: "q", script: "a.js", throttle: { requestsPerMinute: 2 } }] });
          g.store.put("out", 9007199254740993n, await g.dom.evaluate(() => document.title));
          await g.http.post(new URL(g.input.url).href, { body: { n: twice(1) } });
          await g.http.post("url", { n: 1 });
          await g.http.post("url", { n: 1 }, { timeout: 5 });
          g.queue.abort(g.worker.getContext().item.id, new Error("no"), { retry: false });
          g.queue.abort({ retry: false });
        }
        """,
    )
    mistakes = [
        'g.queue.enqeue("q", {});',
        'g.queue.enqueue("q", {}, { max_retries: 1 });',
        'g.dom.extractContent("h1").trim();',
        'g.workers.start({ workers: [{ script: "a.js" }] });',
        "g.page();",
    ]
    project.write("wrong.js", "\n".join(mistakes))
    found = subprocess.run(
        [TSC, "-p", "jsconfig.json"], cwd=project.root, capture_output=True, text=True
    ).stdout
    places = [line.partition(",")[0] for line in found.splitlines() if not line.startswith(" ")]
    assert places == [f"wrong.js({n + 1}" for n in range(len(mistakes))], found


def test_mypy_types_both_kinds_of_python_script(project):
    project.guida("init")
    project.write(
        "both.py",
        """
        from typing import assert_type

        from playwright.async_api import Page

        from guida_cli import G, blocking

        async def main(g: G) -> None:
            assert_type(await g.page(), Page)
            assert_type(g.worker.get_context().item.attempts, int)
            g.queue.enqueue("q", {}, maxRetries=1)  # type: ignore[call-arg]

        def plain(g: blocking.G) -> None:
            assert_type(g.http.get("url").status, int)
            assert_type(g.queue.count("q"), int)
        """,
    )
    # Strict mode refuses an ignore that nothing needs, so the mistake above must be found.
    command = [
        "mypy",
        "--strict",
        "--follow-imports=silent",
        f"--cache-dir={codegen.ROOT / '.mypy_cache/scripts'}",
    ]
    checked = subprocess.run(
        [sys.executable, "-m", *command, "both.py", "scripts/page.py"],
        cwd=project.root,
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout
    assert (
        project.run("a.py", "from guida_cli.blocking import G\ndef main(g: G): return g.queue.count('q')")
        == 0
    )


def completions(project, *lines, cwd=None):
    """What bash is offered at the end of each line."""
    script = ['eval "$(_GUIDA_COMPLETE=source_bash guida 2>/dev/null)"']
    for line in lines:
        words = ["guida", *line.split(" ")]
        script += [f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}", "_guida_completion guida"]
        script += ['(IFS=,; echo "${COMPREPLY[*]}")']
    env = project.env | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=cwd or project.root, env=env, capture_output=True, text=True
    )
    assert done.stderr == ""
    return dict(zip(lines, done.stdout.splitlines(), strict=True))


def test_bash_completes_the_workspaces_names(project):
    project.pool("a.py", "", queue="pages")
    project.write(
        "schedules.toml",
        """
        tasks.report = { process = "a.py" }
        tasks.orders.batch = { source = "a.json", consumer = "a.py" }
        dispatchers.charge = { child = "a.py" }
        """,
    )
    script = """
        def main(g):
            for name in ("past due", "p$(reboot)"):
                g.queue.enqueue(name, 1)
            g.store.put("titles", 1, 1)
    """
    project.run("fill.py", script)
    expected = {
        "dea": "dead-letter",
        "enqueue p": "pages,past\\ due",
        "workers start ": "pages",
        "store export ": "titles",
        "schedule run ": "orders,report",
        "schedule add ": "",
        "batch run ": "orders",
        "dispatch profile pin c": "charge",
        "tasks list --name r": "report",
    }
    assert completions(project, *expected) == expected
    assert set(completions(project, f"-w {project.root} store get ", cwd="/").values()) == {"titles"}


def test_completion_is_silent_and_makes_no_store_where_there_is_none(project):
    assert set(completions(project, "queue show ", "-w missing store get ", "dispatch stop ").values()) == {
        ""
    }
    project.write("queues.json", "{")
    assert set(completions(project, "queue show ").values()) == {""}
    project.pool("a.py", "")
    assert set(completions(project, "queue show ").values()) == {"q"}
    assert not (project.root / ".guida").exists()
