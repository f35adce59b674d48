import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.network.errors import PermanentNavigationError
from guida_cli.network.urls import check_url
from guida_cli.pages.chromium import install
from guida_cli.pages.chromium.locate import find_browser
from guida_cli.pages.errors import BrowserUnavailable

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="macOS finds browsers outside PATH")


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def working_browser():
    return find_browser()


@pytest.fixture
def machine(working_browser, tmp_path, monkeypatch):
    """One with no browser, whose PATH is `bin` and whose downloads go to `cache`."""
    monkeypatch.delenv("GUIDA_BROWSER", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "cache"))
    return tmp_path


@linux_only
def test_the_setting_comes_first_then_the_headless_shell_then_a_browser(machine, monkeypatch):
    with pytest.raises(BrowserUnavailable, match="guida browser install"):
        find_browser()
    chrome = program(machine / "bin/google-chrome")
    assert find_browser() == chrome
    shell = program(machine / "cache/chromium_headless_shell-9/linux/chrome-headless-shell")
    assert (find_browser(), find_browser(headed=True)) == (shell, chrome)
    monkeypatch.setenv("GUIDA_BROWSER", "google-chrome")
    assert find_browser() == chrome
    monkeypatch.setenv("GUIDA_BROWSER", str(machine))
    with pytest.raises(BrowserUnavailable, match="GUIDA_BROWSER is"):
        find_browser()


def test_installing_does_nothing_when_a_browser_starts(working_browser):
    reports = []
    assert (install.install_browser(reports.append), reports) == (working_browser, [])


@linux_only
def test_installing_falls_back_to_the_systems_package(machine, working_browser, site, monkeypatch):
    monkeypatch.setenv("PLAYWRIGHT_DOWNLOAD_HOST", site.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    package = program(machine / "package", f'exec {working_browser} "$@"')
    installed = machine / "bin/chromium"
    program(machine / "bin/apt-get", f'[ "$1" = update ] || cp {package} {installed}')
    program(machine / "bin/sudo", f'[ "$1" = -n ] && shift; PATH={machine}/bin:$PATH exec "$@"')
    (machine / "bin/env").symlink_to("/usr/bin/env")
    reports = []
    assert install.install_browser(reports.append) == installed
    assert site.requests
    assert reports[-1] == "Installing Chromium with apt-get"


def test_playwright_is_not_imported_until_a_tab_is_needed():
    script = """
import sys, guida_cli.scripting.api.dom, guida_cli.scripting.api.nav
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.config.browser import BrowserOptions
from guida_cli.network.identity import Identity
Chromium().tabs(Identity(BrowserOptions(robots=True)), count=1).tab(0)
assert "playwright" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@settings(derandomize=True)
@given(st.sampled_from(["", "http://", "HTTPS://", "http://me:secret@", "file://"]), st.text())
def test_any_text_is_an_http_url_or_a_one_line_refusal(start, rest):
    try:
        assert check_url(start + rest).lower().startswith(("http://", "https://"))
    except PermanentNavigationError as refusal:
        assert "\n" not in str(refusal)
        assert "secret" not in str(refusal)
