package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

var errUnattended = errors.New("the terminal has closed, so the import caught up and stopped; what the source has taken since is missing")

func (im *importing) fromServer(stopping context.Context, t *target, progress io.Writer) error {
	seed, err := parseSource(im.From, im.Timeout)
	if err != nil {
		return err
	}
	sources, err := seed.shards(stopping)
	if err != nil {
		return fmt.Errorf("%s: %w", seed.options.Addr, err)
	}
	im.record.Source = seed.options.Addr
	if im.Merge {
		if err := im.own.collect(stopping, t); err != nil {
			return err
		}
	}
	ctx := context.WithoutCancel(stopping)
	var followers []*follower
	for _, s := range sources {
		if slices.Contains(t.owners[:], s.options.Addr) {
			return fmt.Errorf("%s is part of the cluster itself", s.options.Addr)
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
	if err = im.followAll(stopping, followers, progress); err == nil {
		now, asked := seed.shards(ctx)
		if err = asked; err == nil && !slices.EqualFunc(now, sources, func(a, b source) bool { return a.slots == b.slots }) {
			err = errResharded
		}
	}
	return errors.Join(err, im.resumeDeadlines(ctx, t, progress))
}

func (im *importing) followAll(stopping context.Context, followers []*follower, progress io.Writer) error {
	stopping, stop := context.WithCancelCause(stopping)
	defer stop(nil)
	copying := func() bool {
		return slices.ContainsFunc(followers, func(f *follower) bool { return f.applied.Load() < 0 })
	}
	go func() {
		for pause(stopping, retryEvery) == nil {
			switch {
			case copying():
			case im.Once:
				stop(nil)
			case im.unattended.Load(): // Nobody is left to say when the source's writes have ended.
				stop(errUnattended)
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
	err := together(context.WithoutCancel(stopping), len(followers), func(ctx context.Context, i int) error {
		if err := followers[i].run(ctx, stopping.Done()); err != nil {
			return fmt.Errorf("copying %s: %w", followers[i].options.Addr, err)
		}
		return nil
	})
	if err == nil && errors.Is(context.Cause(stopping), errUnattended) {
		return errUnattended
	}
	return err
}

func (im *importing) resumeDeadlines(ctx context.Context, t *target, progress io.Writer) error {
	if !im.postponing.Load() && (!im.Merge || !im.begun.Load()) { // With Merge, an import that was killed may have left some.
		return nil
	}
	fmt.Fprintln(progress, "Setting the keys' deadlines; wait for this before you use the cluster")
	return t.resumeDeadlines(ctx)
}
