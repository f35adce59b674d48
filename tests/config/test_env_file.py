import subprocess

from guida_cli.config import env_file

LIKE_A_SHELL = r"""
URL=https://${HOST}/v2
export LITERAL='k3y${x9}\\tail'
QUOTED="${URL} \${kept}"
EMPTY=
FALLBACK=${EMPTY:-one}${NEVER_SET:-two}
KIN=${NEVER_SET:-https://${HOST}/}${EMPTY-no}${HOST-no}${HOST:+/set}${EMPTY:+no}${HOST:?needed}
"""


def test_values_are_what_a_shell_makes_of_them_and_the_environment_wins(tmp_path, monkeypatch):
    monkeypatch.setenv("HOST", "sandbox.example")
    (tmp_path / ".env").write_text(f"HOST=live.example{LIKE_A_SHELL}")
    found, names = env_file.read(tmp_path), ["URL", "LITERAL", "QUOTED", "FALLBACK", "KIN"]
    script = LIKE_A_SHELL + "".join(f'printf "%s\\n" "${name}"\n' for name in names)
    in_a_shell = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout.splitlines()
    assert [found.values[name] for name in names] == in_a_shell
    assert (found.values["URL"], found.problem) == ("https://sandbox.example/v2", None)


def test_a_part_that_is_lost_is_told_of_without_quoting_it(tmp_path):
    (tmp_path / ".env").write_text("A=pa$$word\n\nB=k3y${x9}tail\n")
    found = env_file.read(tmp_path)
    assert found.values["A"] == "pa$$word"
    assert found.problem.startswith(".env, line 3: ") and "x9" not in found.problem
