package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxLibrary is what a node takes of all libraries together. A larger file is refused.
const maxLibrary = 64 << 20

// A Library is one version of a function library, and the shards that have it.
type Library struct {
	Name      string
	Sum       uint32 // of its code
	Functions []string
	Shards    []topology.ShardID
}

// ReadLibrary returns the code in a file, whatever editor has saved it.
func ReadLibrary(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxLibrary+1))
	if err != nil {
		return "", err
	}
	code := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(content), "\uFEFF"))
	switch {
	case len(content) > maxLibrary:
		return "", fmt.Errorf("%s: a library may have up to %d MiB", path, maxLibrary>>20)
	case !strings.HasPrefix(code, "#!"):
		return "", fmt.Errorf("%s must be UTF-8 text whose first line is as in: #!lua name=mylib", path)
	}
	return code, nil
}

// eachPrimary connects to the primaries of all shards, and only then visits them in turn.
func (c *Client) eachPrimary(ctx context.Context, visit func(topology.ShardID, *redis.Client) error) (visited int, err error) {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return 0, err
	}
	var primaries []*redis.Client
	defer func() {
		for _, primary := range primaries {
			_ = primary.Close()
		}
	}()
	for _, shard := range status.Map.Shards {
		if why := outage(status, &shard); why != "" {
			return 0, fmt.Errorf("shard %d cannot serve: %s", shard.ID, why)
		}
		primary, err := c.reach(ctx, status.Map.Node(shard.Primary.ID))
		if err != nil {
			return 0, fmt.Errorf("shard %d: %w", shard.ID, err)
		}
		primaries = append(primaries, primary)
	}
	for i, shard := range status.Map.Shards {
		if err := visit(shard.ID, primaries[i]); err != nil {
			return i, fmt.Errorf("shard %d: %w", shard.ID, err)
		}
	}
	return len(primaries), nil
}

func partly(visited int, err error) error {
	if err != nil && visited > 0 {
		return fmt.Errorf("%w; that comes after %s, so run the command again", err, Count(visited, "shard"))
	}
	return err
}

// LoadLibrary puts a library on every shard, in place of one of the same name.
func (c *Client) LoadLibrary(ctx context.Context, code string) (name string, shards int, err error) {
	shards, err = c.eachPrimary(ctx, func(_ topology.ShardID, primary *redis.Client) (err error) {
		name, err = primary.FunctionLoadReplace(ctx, code).Result()
		return err
	})
	return name, shards, partly(shards, err)
}

// DeleteLibrary removes a library from the shards that have it, and returns their number.
func (c *Client) DeleteLibrary(ctx context.Context, name string) (shards int, err error) {
	visited, err := c.eachPrimary(ctx, func(_ topology.ShardID, primary *redis.Client) error {
		err := primary.FunctionDelete(ctx, name).Err()
		if err == nil {
			shards++
		} else if redis.HasErrorPrefix(err, "Library not found") {
			return nil
		}
		return err
	})
	if err == nil && shards == 0 {
		return 0, errors.New("no shard has that library; `clusterctl function list` shows them")
	}
	return shards, partly(visited, err)
}

// Libraries returns those of all shards, by name.
func (c *Client) Libraries(ctx context.Context) (all []Library, err error) {
	_, err = c.eachPrimary(ctx, func(shard topology.ShardID, primary *redis.Client) error {
		listed, err := primary.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
		for _, one := range listed {
			library := Library{Name: one.Name, Sum: crc32.ChecksumIEEE([]byte(one.Code))}
			i := slices.IndexFunc(all, func(other Library) bool { return other.Name == library.Name && other.Sum == library.Sum })
			if i < 0 {
				for _, function := range one.Functions {
					library.Functions = append(library.Functions, function.Name)
				}
				i, all = len(all), append(all, library)
			}
			all[i].Shards = append(all[i].Shards, shard)
		}
		return err
	})
	slices.SortStableFunc(all, func(a, b Library) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}
