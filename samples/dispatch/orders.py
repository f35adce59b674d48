"""The producer: the orders that are waiting to be charged."""


def main(g):
    return [{"number": f"A-{n:04}", "total": {"cents": 500 + n * 37 % 9000}} for n in range(1, 701)]
