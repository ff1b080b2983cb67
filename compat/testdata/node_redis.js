// node-redis: pipelining, transactions, scripts, blocking reads, streams and, on one node, pub/sub and scans.
// @ts-check
const assert = require("node:assert/strict");
const { EventEmitter, once } = require("node:events");
const { commandOptions, createClient, createCluster, defineScript } = require("redis");

const urls = String(process.env.SEEDS).split(",").map((seed) => ({ url: `redis://${seed}` }));
const sharded = process.env.MODE === "sharded";
const scripts = {
  times: defineScript({
    NUMBER_OF_KEYS: 1,
    SCRIPT: "return redis.call('GET', KEYS[1]) * ARGV[1]",
    transformArguments: (/** @type {string} */ key, /** @type {number} */ factor) => [key, String(factor)],
  }),
};

async function main() {
  const client = sharded ? createCluster({ rootNodes: urls, scripts }) : createClient({ ...urls[0], scripts });
  await client.connect();

  const keys = Array.from({ length: 200 }, (_, n) => `node:n:${n}`);
  await Promise.all(keys.map((key) => client.set(key, key, { EX: 3600 })));
  assert.deepEqual(await Promise.all(keys.map((key) => client.get(key))), keys);

  assert.deepEqual(await client.multi().set("node:count", 20).incr("node:count").exec(), ["OK", 21]);
  assert.equal(await client.times("node:count", 2), 42);

  const popped = client.blPop(commandOptions({ isolated: true }), "node:jobs", 0);
  await client.rPush("node:jobs", "job");
  assert.deepEqual(await popped, { key: "node:jobs", element: "job" });

  const id = await client.xAdd("node:orders", "*", { item: "tea" });
  const [order] = await client.xRange("node:orders", id, id);
  assert.equal(order.message.item, "tea");

  if (!sharded) {
    const scanned = new Set();
    for await (const key of client.scanIterator({ MATCH: "node:n:*" })) scanned.add(key);
    assert.deepEqual(scanned, new Set(keys));

    const subscriber = client.duplicate();
    await subscriber.connect();
    const news = new EventEmitter();
    await subscriber.subscribe("node:news", (message) => news.emit("message", message));
    assert.deepEqual(await Promise.all([once(news, "message"), client.publish("node:news", "hello")]), [["hello"], 1]);
    await subscriber.disconnect();
  }
  await client.disconnect();
  console.log("passed");
}

main();
