package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/slotkv/slotkv/internal/admin/importer"
)

// Import copies data from files or a live server into the cluster.
func (c *CLI) Import(ctx context.Context, options importer.Options) error {
	gone := make(chan struct{})
	stderr, stopWatching := watchTerminal(c.Err, sync.OnceFunc(func() { close(gone) }))
	defer stopWatching()
	log := changedLines{out: stderr}
	report := func(progress importer.Progress) { log.print(importLine(progress)) }
	result, err := importer.Run(ctx, c.Admin, options, importer.Observer{Report: report, Unattended: gone})
	if err != nil {
		return err
	}
	if options.DryRun {
		return c.printDryRun(result)
	}
	if options.From != "" {
		c.printf("Imported %d keys and %d later writes.\n", result.Keys, result.Writes)
	} else {
		c.printf("Imported %d keys.\n", result.Keys)
	}
	return nil
}

// printDryRun fails if the import would.
func (c *CLI) printDryRun(result importer.Result) (err error) {
	for _, o := range result.Obstacles {
		verdict := "Left out"
		if !o.Chosen {
			verdict = "Cannot be imported"
			err = errors.New("the import would fail")
		}
		if o.Count == 0 {
			c.printf("%s: %s\n", verdict, o.Reason)
			continue
		}
		c.printf("%s (%d): %s\n", verdict, o.Count, o.Reason)
		for _, key := range o.Keys {
			c.printf("  %s\n", key)
		}
	}
	c.printf("%d keys can be imported. Nothing was written.\n", result.Keys)
	return err
}

func importLine(progress importer.Progress) string {
	switch p := progress.(type) {
	case importer.SlotsLeftOut:
		return fmt.Sprintf("Leaving out slots %.200s, which have moved to other shards since the backup", p.Slots)
	case importer.SlotsMissing:
		return fmt.Sprintf("Slots %.200s have come since the backup, and are in its other files; %s", p.Slots, importer.RestoreHint)
	case importer.CheckingFiles:
		return fmt.Sprintf("Checking the files: %d MB", p.Bytes>>20)
	case importer.CopyingFiles:
		return fmt.Sprintf("Copied %d keys (%d%%)", p.Keys, 100*p.Bytes/p.TotalBytes)
	case importer.CopyingSnapshots:
		return fmt.Sprintf("Copied %d keys (%d MB)", p.Keys, p.Bytes>>20)
	case importer.Following:
		return fmt.Sprintf("Following: %d keys and %d later writes copied, %d bytes behind. To finish, stop writing to the source and press Ctrl-C",
			p.Keys, p.Writes, p.Behind)
	case importer.Reading:
		return fmt.Sprintf("Read %d keys (%d MB)", p.Keys, p.Bytes>>20)
	case importer.SettingDeadlines:
		return "Setting the keys' deadlines; wait for this before you use the cluster"
	}
	panic(fmt.Sprintf("no line for %T", progress))
}

// changedLines prints a line unless it repeats the last.
type changedLines struct {
	out  io.Writer
	last string
}

func (l *changedLines) print(line string) {
	if line != l.last {
		fmt.Fprintln(l.out, line)
		l.last = line
	}
}

// watchTerminal keeps the process alive when its terminal closes or the reader of w goes away, and calls
// gone instead. Progress must go to the writer that it returns. Under nohup, a hang-up stays ignored.
func watchTerminal(w io.Writer, gone func()) (watched io.Writer, stop func()) {
	signal.Ignore(syscall.SIGPIPE)
	hangUps := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		for range hangUps {
			gone()
		}
	}()
	watched = writerFunc(func(p []byte) (int, error) {
		n, err := w.Write(p)
		if errors.Is(err, syscall.EPIPE) {
			gone()
		}
		return n, err
	})
	return watched, func() {
		signal.Stop(hangUps)
		close(hangUps)
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
