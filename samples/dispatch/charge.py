"""The child: charges one order at the demo shop's till, which `guida demo --serve` opens."""

import json

TILL = "http://127.0.0.1:8765/till/charge"


async def main(g):
    # The URL lies under the server "till", so the call takes one of its instances or waits for one.
    answer = await g.http.post(TILL, g.input)
    if not answer.ok:
        raise RuntimeError(f"the till answered {answer.status}")
    g.store.put("receipts", g.input["order"], g.input | json.loads(answer.body))
