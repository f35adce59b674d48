async def main(g):
    answer = await g.http.post(g.input["url"], {"cents": 100})
    if not answer.ok:
        raise RuntimeError(f"the server answered {answer.status}")
