// Client reads the keys key:0 to key:N-1 through one node, follows each redirect, and prints the
// addresses that it was sent to.
//
//	client HOST:PORT N PASSWORD
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

func main() {
	ctx := context.Background()
	keys, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	seed, others := redis.NewClient(&redis.Options{Addr: os.Args[1], Password: os.Args[3]}), map[string]*redis.Client{}
	for i := range keys {
		key := fmt.Sprint("key:", i)
		value, err := seed.Get(ctx, key).Result()
		if addr, moved := redis.IsMovedError(err); moved {
			if others[addr] == nil {
				others[addr] = redis.NewClient(&redis.Options{Addr: addr, Password: os.Args[3]})
			}
			value, err = others[addr].Get(ctx, key).Result()
		}
		if err != nil || value != key {
			log.Fatalf("GET %s: %q, %v", key, value, err)
		}
	}
	fmt.Println(slices.Sorted(maps.Keys(others)))
}
