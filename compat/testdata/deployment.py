"""What the Python programs share: the deployment under test, and an application's loop."""

import os
import sys
from collections.abc import Callable

import redis

MODE: str = os.environ["MODE"]
SERVICE: str = os.environ["SERVICE"]
SEEDS: list[tuple[str, int]] = [
    (host, int(port)) for host, port in (seed.split(":") for seed in os.environ["SEEDS"].split(","))
]


def connect() -> redis.Redis | redis.RedisCluster:
    if MODE == "sharded":
        return redis.RedisCluster(*SEEDS[0])
    if MODE == "sentinel":
        return redis.Sentinel(SEEDS).master_for(SERVICE)
    return redis.Redis(*SEEDS[0])


def answer(square: Callable[[int], object]) -> None:
    """Prints the square of each number on standard input, or why there is none."""
    for line in sys.stdin:
        try:
            print(square(int(line)), flush=True)
        except Exception as error:  # The test decides whether it may happen.
            print(repr(error), flush=True)
