"""redis-py: pipelines, scans, scripts, locks, streams, pub/sub and the replies that it parses."""

import redis

from deployment import MODE, SEEDS, SERVICE, connect


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


client = connect()

keys = [f"py:n:{n}".encode() for n in range(200)]
pipe = client.pipeline()
for key in keys:
    pipe.set(key, key, ex=3600).get(key)
expect(pipe.execute()[1::2], keys)
expect(set(client.scan_iter("py:n:*")), set(keys))

client.zadd("py:scores", {"ada": 1.5, "bob": float("inf")})
expect(client.zrange("py:scores", 0, -1, withscores=True), [(b"ada", 1.5), (b"bob", float("inf"))])
expect(client.eval("return cjson.decode(ARGV[1]).n + redis.call('ZCARD', KEYS[1])", 1, "py:scores", '{"n": 40}'), 42)

with client.lock("py:lock", timeout=3600) as lock:
    expect(client.lock("py:lock").acquire(blocking=False), False)
    expect(lock.extend(10), True)
expect(client.exists("py:lock"), 0)

client.delete("py:orders")
client.xgroup_create("py:orders", "packers", mkstream=True)
order = client.xadd("py:orders", {"item": "tea"})
expect(client.xreadgroup("packers", "ada", {"py:orders": ">"}), [[b"py:orders", [(order, {b"item": b"tea"})]]])
expect(client.xpending("py:orders", "packers")["consumers"], [{"name": b"ada", "pending": 1}])

subscription = client.pubsub()
subscription.subscribe("py:news")
messages = subscription.listen()
expect(next(messages)["type"], "subscribe")
client.publish("py:news", "hello")
expect(next(messages)["data"], b"hello")

expect(client.info()["cluster_enabled"], int(MODE == "sharded"))
expect(client.client_info()["db"], 0)

if MODE == "sentinel":
    sentinels = redis.Sentinel(SEEDS, min_other_sentinels=2)
    expect(len(sentinels.discover_slaves(SERVICE)), 2)
    replica = sentinels.slave_for(SERVICE)
    expect(replica.info()["role"], "slave")
    while replica.get(keys[0]) != keys[0]:  # A replica's reads may lag.
        pass

print("passed")
