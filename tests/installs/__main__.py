"""Installs guida outside the checkout, and tries it as a user who is not root, with Chromium's sandbox on.

`image` needs root and debootstrap. The Pythons come from micromamba, or else from uv.
"""

import itertools
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.installs import image
from tests.installs.trial import REPOSITORY, run, try_out

UV = Path(sys.executable).with_name("uv")
EXTRAS = ("postgres", "mcp", "notify")
CHOICES = {
    "--python": ("3.11", "3.12", "3.13", "3.14"),
    "--source": ("wheel", "git"),
    "--versions": ("newest", "lowest"),
    "--also": ("unit", "image"),
}


def python_of(version, folder):
    """One that any user may run, which rules out root's own."""
    if shutil.which("micromamba"):
        if not (prefix := folder / f"python{version}").exists():
            run(
                "micromamba",
                "create",
                "--yes",
                "--prefix",
                prefix,
                "--channel",
                "conda-forge",
                f"python={version}",
            )
        return prefix / "bin/python"
    run(UV, "python", "install", "--no-bin", "--install-dir", folder, version)
    return next(folder.glob(f"cpython-{version}.*/bin/python"))


def check_install(version, source, versions, folder):
    python, environment = python_of(version, folder), folder / "environment"
    run(python, "-m", "venv", "--clear", environment)
    pins = []
    if versions == "lowest":
        # The lowest that has a wheel for this Python, since no user would compile an old release.
        lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:", "--upgrade"]
        lowest += [f"--extra={extra}" for extra in EXTRAS]
        pins = ["--constraint", folder / "lowest.txt"]
        run(
            UV,
            "pip",
            "compile",
            "--system-certs",
            "--python",
            python,
            *lowest,
            "-o",
            pins[1],
            "pyproject.toml",
        )
    # Older pips take a URL with no host for a path.
    address = f"git+file://localhost{REPOSITORY}" if source == "git" else next(folder.glob("*.whl")).as_uri()
    run(environment / "bin/pip", "install", "--quiet", *pins, f"guida[{','.join(EXTRAS)}] @ {address}")
    try_out(environment, folder)


def check_unit(folder):
    unit = (REPOSITORY / "deploy/guida.service").read_text()
    (copy := folder / "guida.service").write_text(unit.replace("/srv/shop/.venv", sys.prefix))
    said = run("systemd-analyze", "verify", copy)
    assert "guida.service" not in said, said


def main():
    parser = ArgumentParser(prog="python -m tests.installs", description=__doc__)
    for option, values in CHOICES.items():
        parser.add_argument(option, nargs="*", choices=values, default=list(values))
    options, failures = parser.parse_args(), 0
    cells = itertools.product(options.python, options.source, options.versions)
    checks = {" ".join(cell): partial(check_install, *cell) for cell in cells}
    checks |= {name: {"unit": check_unit, "image": image.check}[name] for name in options.also}
    with TemporaryDirectory(prefix="guida-") as scratch:
        (folder := Path(scratch)).chmod(0o755)
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
        for name, check in checks.items():
            began = time.monotonic()
            try:
                check(folder)
                print(f"{name}: works ({time.monotonic() - began:.0f} s)", flush=True)
            except (AssertionError, subprocess.TimeoutExpired) as error:
                failures += 1
                print(f"{name}: FAILED\n{error}", flush=True)
    sys.exit(bool(failures))


main()
