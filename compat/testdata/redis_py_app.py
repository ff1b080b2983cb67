"""Squares numbers by writing through one long-lived redis-py client."""

from deployment import answer, connect

client = connect()


def square(n: int) -> int:
    pipe = client.pipeline().delete("py:square")
    for _ in range(n):
        pipe.incrby("py:square", n)
    return int(pipe.execute()[-1])


answer(square)
