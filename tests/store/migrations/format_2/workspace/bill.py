import os


async def main(g):
    answer = await g.http.post(os.environ["SHOP"] + "/charges", {"order": g.input["order"]})
    if not answer.ok:
        raise RuntimeError(f"the till answered {answer.status}")
    return {"receipt": f"R-{g.input['order']}"}
