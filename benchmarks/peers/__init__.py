"""Installs a peer on first use, from the file of pinned versions that has its name in this folder."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure

PINS = Path(__file__).parent
INSTALLS = PINS.parent / ".peers"

# Peers get the Node that guida's scripts run on, whatever the age of the machine's own.
NODE = Path(str(files("playwright")), "driver", "node")


@dataclass(frozen=True)
class Peer:
    version: str
    interpreter: Path
    env: dict[str, str]


def python_peer(name: str) -> Peer:
    """A virtual environment with the packages of NAME.txt."""
    folder = _installed(PINS / f"{name}.txt", _install_with_pip)
    python = folder / "bin" / "python"
    version = measure([python, "-c", f"import importlib.metadata as m; print(m.version({name!r}))"])
    return Peer(version.stdout.strip(), python, {})


def node_peer(name: str) -> Peer:
    """The packages of NAME.json, where `require` finds them."""
    modules = _installed(PINS / f"{name}.json", _install_with_npm) / "node_modules"
    manifest = json.loads((modules / name / "package.json").read_bytes())
    return Peer(manifest["version"], NODE, {"NODE_PATH": str(modules)})


def _installed(pins: Path, install: Callable[[Path, Path], None]) -> Path:
    folder = INSTALLS / pins.stem
    # Written last and named for the pins, so that a broken or outdated install is made again.
    receipt = folder / f"installed-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}"
    if not receipt.exists():
        report.progress(f"Installing {pins.stem} into {folder}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(pins, folder)
        receipt.touch()
    return folder


def _install_with_pip(pins: Path, folder: Path) -> None:
    measure([sys.executable, "-m", "venv", folder])
    measure([folder / "bin" / "python", "-m", "pip", "install", "--requirement", pins])


def _install_with_npm(pins: Path, folder: Path) -> None:
    if not shutil.which("npm"):
        raise BenchmarkError(f"{pins.stem} is installed with npm, which is not on PATH. Install Node.js.")
    shutil.copy(pins, folder / "package.json")
    # Peer dependencies are left out, since the full `puppeteer` would download a browser of its own.
    flags = ["--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-update-notifier"]
    measure(["npm", "install", *flags], cwd=folder)
