"""Squares numbers in Celery tasks, with slotkv as both broker and result backend."""

from celery import Celery, chord

from deployment import MODE, SEEDS, SERVICE, answer

scheme = "sentinel" if MODE == "sentinel" else "redis"
url = ";".join(f"{scheme}://{host}:{port}" for host, port in SEEDS)
app = Celery("celery_app", broker=url, backend=url)
if MODE == "sentinel":
    app.conf.broker_transport_options = app.conf.result_backend_transport_options = {"master_name": SERVICE}


@app.task(name="echo")
def echo(n: int) -> int:
    return n


@app.task(name="total")
def total(parts: list[int]) -> int:
    return sum(parts)


def square(n: int) -> object:
    return chord([echo.s(n) for _ in range(n)])(total.s()).get()


if __name__ == "__main__":
    answer(square)
