<?php
// phpredis: keys across slots, transactions, scripts, streams, and PHP's sessions.
declare(strict_types=1);

function expect(mixed $got, mixed $want): void
{
    if ($got !== $want) {
        throw new Exception('got ' . var_export($got, true) . ', want ' . var_export($want, true));
    }
}

$seeds = explode(',', getenv('SEEDS'));
[$host, $port] = explode(':', $seeds[0]);
if (getenv('MODE') === 'sentinel') {
    $sentinel = new RedisSentinel($host, (int) $port);
    expect(count($sentinel->slaves(getenv('SERVICE'))), 2);
    expect($sentinel->ckquorum(getenv('SERVICE')), true);
    [$host, $port] = $sentinel->getMasterAddrByName(getenv('SERVICE'));
}
if (getenv('MODE') === 'sharded') {
    $client = new RedisCluster(null, $seeds);
    ini_set('session.save_handler', 'rediscluster');
    ini_set('session.save_path', http_build_query(['seed' => $seeds]));
} else {
    $client = new Redis();
    $client->connect($host, (int) $port);
    ini_set('session.save_handler', 'redis');
    ini_set('session.save_path', "tcp://$host:$port");
}

$keys = array_map(fn (int $n): string => "php:n:$n", range(1, 200));
expect($client->mset(array_combine($keys, $keys)), true);
expect($client->mget($keys), $keys);

expect($client->multi()->set('php:count', '20')->incr('php:count')->exec(), [true, 21]);
expect($client->eval("return redis.call('GET', KEYS[1]) * ARGV[1]", ['php:count', 2], 1), 42);

$client->zAdd('php:scores', 1.5, 'ada');
expect($client->zRange('php:scores', 0, -1, true), ['ada' => 1.5]);

$id = $client->xAdd('php:orders', '*', ['item' => 'tea']);
expect($client->xRange('php:orders', $id, $id), [$id => ['item' => 'tea']]);

session_start();
$_SESSION['user'] = 'ada';
session_write_close();
$_SESSION = [];
session_start();
expect($_SESSION, ['user' => 'ada']);
expect(session_destroy(), true);

echo "passed\n";
