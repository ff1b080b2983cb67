"""Squares numbers in RQ jobs. With the argument "worker", it is the worker."""

import sys
import time

from rq import Queue, Worker

from deployment import answer, connect

queue = Queue(connection=connect())


def square(n: int) -> object:
    job = queue.enqueue(pow, n, 2)
    while job.get_status() not in ("finished", "failed"):
        time.sleep(0.05)
    return job.return_value()


if sys.argv[1:] == ["worker"]:
    Worker([queue], connection=queue.connection).work()
else:
    answer(square)
