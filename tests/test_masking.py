"""No secret reaches the terminal, the store or a backup, however it is encoded or cut."""

import html
import json
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli import masking
from guida_cli.rules.text import LONGEST_MESSAGE, message

# The middle survives every escaping, so finding it is finding a leak.
MIDDLE = "Zq81mXw77k"
SECRET = f"p@ss({MIDDLE})!* é/"
ENCODINGS = [str, quote, quote_plus, lambda text: quote(quote(text)), json.dumps, repr, ascii, html.escape]


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    monkeypatch.setattr(masking, "_forms", {})
    monkeypatch.setattr(masking, "_declared", set())


def everything(project, *outputs):
    project.guida("db", "backup", "backup.db")
    files = [project.root / "backup.db", *project.root.glob(".guida/store.db*")]
    return "".join(
        [*(done.stdout + done.stderr for done in outputs), *(f.read_text("latin-1") for f in files)]
    )


@given(st.text(st.characters(codec="utf-8"), max_size=6), st.sampled_from(ENCODINGS))
def test_a_secret_is_masked_in_any_escaping(edge, encode):
    secret = f"a{edge}{MIDDLE}{edge}z"
    masking.add(secret)
    masked = masking.mask(f"before {encode(secret)} after")
    assert MIDDLE not in masked
    assert masked.startswith("before ")
    assert masked.endswith(" after")


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
@pytest.mark.parametrize("user", ["", "a:", "ab:", "abc:"])
def test_a_secret_is_masked_wherever_it_lies_in_base64(encode, user):
    masking.add(SECRET)
    left = masking.mask(encode(f"{user}{SECRET}".encode()).decode())
    assert len(left.replace(masking.MASK, "")) <= 4 * len(user) / 3


@pytest.mark.parametrize("kept", range(1, len(SECRET), 3))
def test_a_secret_is_masked_before_a_text_is_cut(kept):
    masking.add(SECRET)
    assert "p" not in message("x" * (LONGEST_MESSAGE - kept) + SECRET + "x" * 50)


def test_ordinary_variables_and_words_are_left_alone():
    words = {"PWD": "/home/shop/orders", "KEY_FILE": "client.pem", "AUTH": "basic", "LANG": "en_US.UTF-8"}
    masking.add_environment(words | {"API_TOKEN": "hunter2hunter2"})
    assert masking.mask(" ".join([*words.values(), "hunter2hunter2"])) == " ".join([*words.values(), "***"])


def test_a_script_leaks_nothing_through_its_log_or_its_errors(project):
    code = """
        async function main() {
          const key = g.secret("PHRASE");
          g.log(encodeURIComponent(key), new URLSearchParams({ key }).toString());
          process.stdout.write(key + "\\n");
          console.table([{ key }]);
          if (g.input === 1) g.store.increment("out", "n", "x".repeat(62) + key);
          await g.http.get(`nowhere://${"x".repeat(g.input)}${encodeURIComponent(key)}`);
        }
    """
    project.env["PHRASE"] = SECRET
    project.pool("a.js", code, maxRetries=0)
    project.enqueue([1, *range(40, 320, 10)])
    seen = everything(project, project.guida("workers", "start", "--drain", code=1))
    assert "key=***" in seen
    assert MIDDLE[:4] not in seen


def test_a_command_and_a_proxy_leak_nothing(project):
    tasks = f"""
        [tasks.echo]
        command = ["sh", "-c", "echo got $API_TOKEN and $1; exit 1", "--password", "second{MIDDLE}"]

        [dispatchers.d]
        child = "child.py"
        source = "one.json"
        browser = {{ proxy = "http://me:third{MIDDLE}@127.0.0.1:1" }}
    """
    project.env["API_TOKEN"] = f"first{MIDDLE}"
    project.write("schedules.toml", tasks)
    project.write("child.py", "def main(g):\n    pass")
    project.write("one.json", "[1]")
    commands = ["schedule run echo", "schedule list", "schedule test echo", "schedule history echo", "alerts"]
    commands += ["dispatch start d", "dispatch status d", "dispatch preview d"]
    outputs = [project.guida(*command.split(), "--json", code=None) for command in commands]
    seen = everything(project, *outputs)
    assert "got *** and ***" in seen
    assert MIDDLE not in seen


def test_a_secret_that_a_child_returns_is_not_kept(project):
    project.env["PAY"] = "sk-live-12345678"
    project.write("orders.csv", "order,cents\n1001,3400\n")
    project.write("a.py", "def main(g): return {'receipt': 7, 'echo': g.secret('PAY')}")
    project.write("schedules.toml", '[dispatchers.d]\nsource = "orders.csv"\nchild = "a.py"\nkey = "order"')
    project.guida("dispatch", "start", "d")
    shown = project.guida("find", "1001").stdout
    assert "receipt" in shown and "sk-live" not in shown
