import asyncio
import sys

from nicegui import ui


@ui.page("/")
async def page(region: str, seconds: float):
    async def answer_for(name):
        await asyncio.sleep(seconds)
        answer.text = f"total of {name}"

    field = ui.input("Region")
    ui.button("Ask", on_click=lambda: answer_for(field.value))
    answer = ui.label("none").classes("answer")
    spinner = ui.spinner()
    await ui.context.client.connected()
    await answer_for(region)
    spinner.delete()


ui.run(host="127.0.0.1", port=int(sys.argv[1]), show=False, reload=False)
