package replicas

import (
	"fmt"
	"io"
	"time"

	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

// capabilities say how a receiver differs from a node of slotkv.
type capabilities struct {
	sized        bool // it must be told a snapshot's size first
	legacy       bool // it gets no status line, and may never acknowledge
	snapshotOnly bool
}

func sendMarked(w io.Writer, job *persistence.SnapshotJob) error {
	mark := replication.NewID()
	if _, err := io.WriteString(w, "$EOF:"+mark+"\r\n"); err != nil {
		return err
	}
	if err := job.Seal(w); err != nil {
		return err
	}
	_, err := io.WriteString(w, mark)
	return err
}

// sendSized collects the snapshot in a file in dir, to learn its size.
func sendSized(w io.Writer, job *persistence.SnapshotJob, dir string) error {
	file, err := datadir.CreateTemp(dir)
	if err != nil {
		return err
	}
	defer file.Discard()
	kept := &collector{file: file, receiver: w, told: time.Now()}
	if err := job.Seal(kept); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "$%d\r\n", kept.size); err != nil {
		return err
	}
	_, err = io.Copy(w, io.NewSectionReader(file, 0, kept.size))
	return err
}

// A collector writes to a file, and keeps the receiver waiting with an empty line each second.
type collector struct {
	file, receiver io.Writer
	size           int64
	told           time.Time
}

func (c *collector) Write(p []byte) (int, error) {
	if time.Since(c.told) > time.Second {
		c.told = time.Now()
		if _, err := c.receiver.Write([]byte{'\n'}); err != nil {
			return 0, err
		}
	}
	c.size += int64(len(p))
	return c.file.Write(p)
}
