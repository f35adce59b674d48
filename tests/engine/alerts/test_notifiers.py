"""Alerts reach people: once, whatever fails on the way, and with no secret in them."""

import json
import signal
import threading

import pytest

from guida_cli.operations.alerts import notifying
from tests.engine.alerts.receivers import OPS, TOKEN, text_of
from tests.harness import both_stores_long, until

FAILING = '[tasks.t]\ncommand = ["sh", "-c", "cat cause; test ! -s cause"]\n'
HOSTILE = "<b>x</b> $(touch pwned) \x1b[2J Bcc: a@b.example"


def test_a_failure_and_its_recovery_reach_a_webhook_a_mailbox_and_a_command(project, declare, hook, mailbox):
    declare(f"""{OPS}{FAILING}heartbeat = "${{env('HOOK')}}"
        [notify.mail]
        url = "{mailbox.url("ops@shop.example")}"
        on = ["failure"]
        [notify.log]
        command = ["sh", "-c", 'cat >> heard; echo "$GUIDA_ALERT_TITLE" >> titles']
    """)
    project.write("cause", HOSTILE)
    project.guida("schedule", "run", "t", code=1)
    assert hook.take() == [("failure", "t")]
    assert hook.last["commands"] == ["guida tasks show 1", "guida schedule run t --resume"]
    assert hook.last["id"] == 1 and HOSTILE in hook.last["cause"] and "\x1b" not in hook.last["text"]
    [mail] = mailbox.take("ops")
    assert (mail["Subject"], mail["Bcc"]) == ("guida: t has failed", None)
    assert "<b>x</b> $(touch pwned)" in text_of(mail) and mail.get_content_type() == "text/plain"
    assert json.loads((project.root / "heard").read_text()) == hook.last

    project.write("cause", "")
    for _ in range(2):
        project.guida("schedule", "run", "t")
    assert (hook.take(), mailbox.mails) == ([("recovery", "t")], [])
    assert (project.root / "titles").read_text() == "guida: t has failed\nguida: t has recovered\n"
    assert hook.pings == ["/start", "/fail", "/start", "", "/start", ""]
    assert not (project.root / "pwned").exists()


@both_stores_long
def test_an_alert_outlasts_a_receiver_that_is_down_and_a_sender_that_is_killed(project, declare, hook):
    declare(OPS + FAILING)
    project.write("cause", "no")
    hook.answer = lambda: 500
    said = project.guida("schedule", "run", "t", code=1).stderr + project.guida("doctor", code=2).stdout
    assert "1 alert cannot reach ops" in said and "answered 500" in said and TOKEN not in said
    assert notifying.latest(project.workspace, 1)[0].unsent == ["ops"]

    release = threading.Event()
    hook.answer = lambda: release.wait(60) and 500
    killed = project.start("schedule", "tick")
    until(lambda: hook.tries == 2)
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    release.set()
    hook.answer = lambda: 200
    project.guida("metrics")
    for _ in range(2):
        project.guida("schedule", "tick")
    assert hook.take() == [("failure", "t")]
    with project.reading() as tx:
        assert TOKEN not in str(tx.rows("SELECT * FROM alerts"))


@both_stores_long
@pytest.mark.long
def test_three_schedulers_send_each_alert_once_and_a_broken_notifier_holds_nothing_up(project, declare, hook):
    declare(f"""{OPS}{FAILING}every = "300ms"
        [notify.slow]
        command = ["sleep", "60"]
        timeout = "1s"
        [notify.wrong]
        webhok = "x"
    """)
    project.write("cause", "no")
    schedulers = [project.start("schedule", "start") for _ in range(3)]
    until(lambda: len(hook.messages) >= 8)
    for one in schedulers:
        one.terminate()
    assert [one.wait() for one in schedulers] == [130] * 3
    ids = [one["id"] for one in hook.messages]
    assert ids == sorted(one.id for one in notifying.latest(project.workspace, None))


def test_a_tick_tells_once_of_a_file_that_it_cannot_read(project, declare, hook):
    declare(OPS + FAILING)
    project.guida("schedule", "tick")
    declare(OPS + "[tasks.t\n")
    for _ in range(2):
        project.guida("schedule", "tick", code=2)
    assert hook.take() == [("failure", "schedules.toml")] and "line 3" in hook.last["text"]
    declare(OPS + FAILING)
    project.guida("schedule", "tick")
    assert hook.take() == [("recovery", "schedules.toml")]


def test_notify_test_and_check_name_what_is_wrong(project, declare, hook):
    declare(
        f"""{OPS}[notify.other]
        webhook = "${{env('OTHER')}}"
        [tasks.a]
        process = "a.py"
        secrets = ["NEEDED"]
        """,
        a_py='def main(g):\n    # g.secret("OLD")\n    g.secret("API_KEY")',
    )
    assert [one["ok"] for one in project.json("notify", "test", code=1)] == [True, False]
    assert hook.take() == [("success", "ops")]
    problems = " ".join(project.json("check", code=2)["problems"])
    assert all(f"the secret {name} is not set" in problems for name in ("OTHER", "NEEDED", "API_KEY"))
    assert "OLD" not in problems


def test_a_command_gets_its_env_and_secrets_and_the_environment_wins_over_the_file(project, declare):
    project.write(".env", '\ufeffexport PIN=4711\r\nWHO="the file"\r\n\r\nnot a line\r\n')
    declare("""
        [tasks.t]
        command = ["sh", "-c", 'echo "$DAY $WHO $PIN" | tee seen']
        env = { DAY = "${today()}" }
        secrets = ["PIN"]
    """)
    project.env["WHO"] = "cron"
    assert "2020-02-03 cron ***" in project.guida("schedule", "run", "t", "--at", "2020-02-03").stderr
    assert (project.root / "seen").read_text() == "2020-02-03 cron 4711\n"
    assert project.json("check", code=2)["problems"] == [
        ".env, line 4: write NAME=value, and close any quote"
    ]


def test_a_long_alert_fits_a_chat_service_and_keeps_its_cause_and_advice(project, declare, hook):
    declare(f'{OPS}[tasks.t]\nprocess = "a.py"')
    project.write("a.py", "def main(g): raise ValueError('it said {\\n' + 'sorry ' * 1000 + 'no such key')")
    project.guida("schedule", "run", "t", code=1)
    [text] = [one["text"] for one in hook.messages]
    assert len(text) < 2000 and all(part in text for part in ("{ sorry", "no such key", "guida tasks show 1"))


def test_no_alert_waits_behind_one_that_is_refused_and_each_tick_tells_of_that(project, declare, hook):
    declare(OPS + FAILING + FAILING.replace("tasks.t", "tasks.u"))
    project.write("cause", "no")
    hook.answer = lambda: 400 if hook.latest["name"] == "t" else 200
    for task in ("t", "u"):
        project.guida("schedule", "run", task, code=1)
    assert hook.take() == [("failure", "u")]
    assert "has not got alert 1" in project.guida("schedule", "tick").stderr


def test_a_ping_for_a_check_that_does_not_exist_is_not_heard(project, declare, hook):
    declare(f'[tasks.t]\ncommand = ["true"]\nheartbeat = "{hook.url}"')
    hook.said_to_pings = b"OK (not found)"
    assert "heartbeat was not heard" in project.guida("schedule", "run", "t").stderr


def test_a_notifiers_url_is_masked_before_its_first_use_and_so_is_its_token(project, declare, hook):
    project.write(".env", f"OPS={hook.url}\n")
    command = '["sh", "-c", "echo $OPS; basename $OPS; exit 1"]'
    declare(f"{OPS.replace('HOOK', 'OPS')}[tasks.t]\ncommand = {command}")
    said = project.guida("schedule", "run", "t", code=1).stderr + project.guida("tasks", "show", 1).stdout
    assert "***" in said and TOKEN not in said + str(hook.messages)
