import sys
import time

import gradio as gr


def total(region, request: gr.Request):
    time.sleep(float(request.query_params["seconds"]))
    return f"total of {region or request.query_params['region']}"


with gr.Blocks(analytics_enabled=False) as app:
    region = gr.Textbox(elem_id="region")
    button = gr.Button(elem_id="go")
    answer = gr.Markdown("none", elem_id="answer")
    gr.on([app.load, button.click], total, region, answer, concurrency_limit=None)
app.launch(server_name="127.0.0.1", server_port=int(sys.argv[1]))
