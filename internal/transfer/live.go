package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

func (im *importing) fromServer(stopping context.Context, t *target, progress io.Writer) error {
	seed, err := parseSource(im.From, im.Timeout)
	if err != nil {
		return err
	}
	sources, err := seed.shards(stopping)
	if err != nil {
		return fmt.Errorf("%s: %w", seed.options.Addr, err)
	}
	ctx := context.WithoutCancel(stopping)
	var followers []*follower
	for _, s := range sources {
		if slices.Contains(t.owners[:], s.options.Addr) {
			return fmt.Errorf("%s is part of the cluster itself", s.options.Addr)
		}
		f := &follower{source: s}
		if f.copier, err = im.newCopier(ctx, s.slots); err != nil {
			return err
		}
		defer f.close()
		f.applied.Store(-1)
		followers = append(followers, f)
	}
	if err = im.followAll(stopping, followers, progress); err == nil {
		now, asked := seed.shards(ctx)
		if err = asked; err == nil && !slices.EqualFunc(now, sources, func(a, b source) bool { return a.slots == b.slots }) {
			err = errResharded
		}
	}
	return errors.Join(err, im.resumeDeadlines(ctx, t, progress))
}

func (im *importing) followAll(stopping context.Context, followers []*follower, progress io.Writer) error {
	stopping, stop := context.WithCancel(stopping)
	defer stop()
	copying := func() bool {
		return slices.ContainsFunc(followers, func(f *follower) bool { return f.applied.Load() < 0 })
	}
	go func() {
		for im.Once && pause(stopping, retryEvery) == nil {
			if !copying() {
				stop()
			}
		}
	}()
	defer tell(progress, func() string {
		if copying() {
			return fmt.Sprintf("Copied %d keys (%d MB)", im.keys.Load(), im.bytes.Load()>>20)
		}
		var behind int64
		for _, f := range followers {
			behind += f.behind.Load()
		}
		return fmt.Sprintf("Following: %d keys and %d later writes copied, %d bytes behind. To finish, stop writing to the source and press Ctrl-C",
			im.keys.Load(), im.writes.Load(), behind)
	})()
	return together(context.WithoutCancel(stopping), len(followers), func(ctx context.Context, i int) error {
		if err := followers[i].run(ctx, stopping.Done()); err != nil {
			return fmt.Errorf("copying %s: %w", followers[i].options.Addr, err)
		}
		return nil
	})
}

func (im *importing) resumeDeadlines(ctx context.Context, t *target, progress io.Writer) error {
	if !im.postponing.Load() {
		return nil
	}
	fmt.Fprintln(progress, "Setting the keys' deadlines; wait for this before you use the cluster")
	infos, err := t.everywhere(ctx, "INFO", "keyspace")
	var dbs []int
	for i := 0; err == nil && i < len(infos); i++ {
		info, _ := infos[i].Text()
		for line := range strings.Lines(info) {
			var db int
			if _, err := fmt.Sscanf(line, "db%d:", &db); err == nil && !slices.Contains(dbs, db) {
				dbs = append(dbs, db)
			}
		}
	}
	for i := 0; err == nil && i < len(dbs); i++ {
		err = t.resumeDeadlines(ctx, dbs[i])
	}
	return err
}
