def main(g):
    if g.input["n"] == "2":
        raise ValueError("the record is bad")
    g.store.put("records", g.input["n"], g.input)
