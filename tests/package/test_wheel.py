"""What is installed must hold everything that guida reads at run time."""

import subprocess
import sys
import zipfile

from tests.harness import REPOSITORY


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(project, tmp_path_factory):
    built = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built], cwd=REPOSITORY, check=True
    )
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        wheel.extractall(built / "site")
        packed = set(wheel.namelist())
    sources = (
        path for path in (REPOSITORY / "guida_cli").rglob("*") if path.is_file() and path.suffix != ".pyc"
    )
    assert {str(path.relative_to(REPOSITORY)) for path in sources} <= packed

    project.env["PYTHONPATH"] = str(built / "site")
    project.guida("init")
    assert project.run("where.py", "import guida_cli\ndef main(g): return guida_cli.__file__").startswith(
        str(built)
    )
    assert project.json("check")["ok"]
