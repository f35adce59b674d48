import asyncio
import itertools
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.pages.chromium.locate import find_browser
from guida_cli.pages.chromium.tiling import Area, tile
from guida_cli.pages.errors import BrowserUnavailable
from tests.pages.chromium.worker import Worker

TILES = {
    "horizontal": [(0, 0, 800, 1200), (800, 0, 800, 1200)],
    "vertical": [(0, 0, 1600, 600), (0, 600, 1600, 600)],
    "quad": [(0, 0, 800, 600), (800, 0, 800, 600), (0, 600, 800, 600), (800, 600, 800, 600)],
}


@pytest.fixture
def display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    try:
        find_browser(headed=True)
    except BrowserUnavailable:
        pytest.skip("needs a browser that can show a window")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1200x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def on_screen(title):
    command = ["xdotool", "search", "--sync", "--name", title, "getwindowgeometry", "--shell"]
    answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout
    geometry = dict(line.split("=") for line in answer.split())
    return tuple(int(geometry[side]) for side in ("X", "Y", "WIDTH", "HEIGHT"))


@pytest.mark.long
async def test_windows_tile_the_screen(display, site):
    chromium = Chromium(headed=True)
    try:
        for layout, tiles in TILES.items():
            group = chromium.tabs(Identity(BrowserOptions()), count=len(tiles), layout=layout)
            names = [f"{layout}{index}" for index in range(len(tiles))]
            pages = [site.page(f"<title>{name}</title><h1>{name}</h1>") for name in names]
            assert (
                await asyncio.gather(*[Worker(group.tab(n)).item(url) for n, url in enumerate(pages)])
                == names
            )
            assert [on_screen(name) for name in names] == tiles
            await group.close()
    finally:
        await chromium.close()


@pytest.mark.skipif("sys.platform != 'linux'")
async def test_windows_without_a_display_are_refused(monkeypatch):
    monkeypatch.setenv("GUIDA_BROWSER", str(find_browser()))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(BrowserUnavailable, match="no display"):
        await Chromium(headed=True).version()


@settings(derandomize=True)
@given(st.sampled_from(list(TILES)), st.integers(1, 4), st.integers(-2000, 2000), st.integers(100, 8000))
def test_tiles_stay_on_the_screen_and_never_overlap(layout, count, corner, side):
    tiles = [tile(Area(corner, corner, side, side), layout, index, count) for index in range(count)]
    for left, top, width, height in tiles:
        assert corner <= left < left + width <= corner + side
        assert corner <= top < top + height <= corner + side
    for one, other in itertools.combinations(tiles, 2):
        assert abs(one.left - other.left) >= one.width or abs(one.top - other.top) >= one.height
