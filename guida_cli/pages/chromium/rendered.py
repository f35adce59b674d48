"""A tab of the browser as a `TabBackend`."""

from guida_cli.pages.chromium import actions, navigation, reading, settle
from guida_cli.pages.chromium.tab import Tab


class RenderedTab(Tab):
    navigate = navigation.navigate
    back = navigation.back
    reload = navigation.reload

    wait_until_stable = settle.wait_until_stable
    wait_for = actions.wait_for

    first = reading.first
    every = reading.every
    links = reading.links
    records = reading.records
    download = actions.download

    click = actions.click
    fill = actions.fill
    select = actions.select
    press = actions.press
    scroll = actions.scroll
    evaluate = actions.evaluate
    screenshot = actions.screenshot
