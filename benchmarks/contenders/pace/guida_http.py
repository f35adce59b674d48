async def main(g):
    answer = await g.http.get(g.input["url"])
    if not answer.ok:
        raise RuntimeError(f"the host answered {answer.status}")
    g.store.put("titles", g.input["url"], answer.body)
    g.queue.commit()
