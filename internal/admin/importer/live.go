package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errUnattended = errors.New("the terminal has closed, so the import caught up and stopped; what the source has taken since is missing")

// A sourceShard is a server that is copied, and the slots that it owns.
type sourceShard struct {
	source.Server
	slots slots.Set
}

func (im *importing) fromServer(stopping context.Context, t *target) error {
	seed, err := im.seed()
	if err != nil {
		return err
	}
	sources, err := seed.shards(stopping)
	if err != nil {
		return fmt.Errorf("%s: %w", seed.Options.Addr, err)
	}
	im.record.Source = seed.Options.Addr
	if im.Merge {
		if err := im.own.collect(stopping, t); err != nil {
			return err
		}
	}
	ctx := context.WithoutCancel(stopping)
	var followers []*follower
	for _, s := range sources {
		if slices.Contains(t.owners[:], s.Options.Addr) {
			return fmt.Errorf("%s is part of the cluster itself", s.Options.Addr)
		}
		f := &follower{source: s}
		f.copier, err = im.newCopier(ctx, s.slots)
		if err != nil {
			return err
		}
		defer f.close()
		f.applied.Store(-1)
		followers = append(followers, f)
	}
	err = im.followAll(stopping, followers)
	if err == nil {
		var now []sourceShard
		now, err = seed.shards(ctx)
		if err == nil && !slices.EqualFunc(now, sources, func(a, b sourceShard) bool { return a.slots == b.slots }) {
			err = errResharded
		}
	}
	return errors.Join(err, im.resumeDeadlines(ctx, t))
}

func (im *importing) followAll(stopping context.Context, followers []*follower) error {
	stopping, stop := context.WithCancelCause(stopping)
	defer stop(nil)
	copying := func() bool {
		return slices.ContainsFunc(followers, func(f *follower) bool { return f.applied.Load() < 0 })
	}
	go func() {
		for task.Sleep(stopping, retryEvery) == nil {
			switch {
			case copying():
			case im.Once:
				stop(nil)
			case isClosed(im.Unattended): // Nobody is left to say when the source's writes have ended.
				stop(errUnattended)
			}
		}
	}()
	defer task.EachSecond(func() {
		if copying() {
			im.Report(CopyingSnapshots{Keys: im.keys.Load(), Bytes: im.bytes.Load()})
			return
		}
		var behind int64
		for _, f := range followers {
			behind += f.behind.Load()
		}
		im.Report(Following{Keys: im.keys.Load(), Writes: im.writes.Load(), Behind: behind})
	})()
	err := task.Together(context.WithoutCancel(stopping), len(followers), func(ctx context.Context, i int) error {
		if err := followers[i].run(ctx, stopping.Done()); err != nil {
			return fmt.Errorf("copying %s: %w", followers[i].source.Options.Addr, err)
		}
		return nil
	})
	if err == nil && errors.Is(context.Cause(stopping), errUnattended) {
		return errUnattended
	}
	return err
}

func (im *importing) resumeDeadlines(ctx context.Context, t *target) error {
	if !im.postponing.Load() && (!im.Merge || !im.begun.Load()) { // With Merge, an import that was killed may have left some.
		return nil
	}
	im.Report(SettingDeadlines{})
	return t.resumeDeadlines(ctx)
}

// parseSource reads host:port, or a URL that may hold a password.
func parseSource(text string, timeout time.Duration) (sourceShard, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	options, err := redis.ParseURL(text)
	if err != nil || options.Network != "tcp" || options.DB != 0 { // The error would repeat the password.
		return sourceShard{}, errors.New("--from needs host:port, or a URL such as rediss://user:password@host:port")
	}
	return sourceShard{source.Server{Options: *options, Timeout: timeout}, slots.Full()}, nil
}

func (s sourceShard) client() *redis.Client { return connect(s.Options, s.Options.Addr, 0, s.Timeout) }

// field returns a value of INFO.
func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// shards returns the source itself or, if it is part of a cluster, the primary of each shard.
func (s sourceShard) shards(ctx context.Context) (all []sourceShard, err error) {
	client := s.client()
	defer client.Close()
	info, err := client.Info(ctx, "cluster").Result()
	if err != nil || field(info, "cluster_enabled") != "1" {
		return []sourceShard{s}, err
	}
	ranges, err := client.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 5 and 6 have nothing newer
	if err != nil {
		return nil, err
	}
	slices.SortFunc(ranges, func(a, b redis.ClusterSlot) int { return a.Start - b.Start })
	var covered slots.Set
	for _, r := range ranges {
		if len(r.Nodes) == 0 || r.Start < 0 || r.Start > r.End || r.End >= slots.Count {
			return nil, fmt.Errorf("CLUSTER SLOTS gave %v", r)
		}
		shard := sourceShard{Server: s.At(r.Nodes[0].Addr)}
		i := slices.IndexFunc(all, func(other sourceShard) bool { return other.Options.Addr == shard.Options.Addr })
		if i < 0 {
			i = len(all)
			all = append(all, shard)
		}
		span := slots.Span(slots.Slot(r.Start), slots.Slot(r.End))
		all[i].slots = all[i].slots.Union(span)
		covered = covered.Union(span)
	}
	if missing := slots.Full().Without(covered); missing.Len() > 0 {
		return nil, fmt.Errorf("no node serves the slots %s", missing)
	}
	return all, nil
}
