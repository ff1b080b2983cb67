// Package demo connects the examples to a cluster.
package demo

import (
	"context"
	"flag"
	"log"

	"github.com/redis/go-redis/v9"
)

// Run calls an example with go-redis's cluster client, whose options are the defaults.
func Run(example func(context.Context, *redis.ClusterClient) error) {
	addr := flag.String("addr", "127.0.0.1:7000", "any node of the cluster")
	flag.Parse()
	log.SetFlags(0)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{*addr}})
	if err := client.Ping(context.Background()).Err(); err != nil {
		log.Fatalf("no cluster answers at %s; `make run` starts one: %v", *addr, err)
	}
	if err := example(context.Background(), client); err != nil {
		log.Fatal(err)
	}
}
