package harness

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// FillDisk has the kernel refuse to let the node's AOF grow by more than a few bytes, until the result is
// called. The limit is on each file's size, so the AOF must be larger than the node's log.
func (p *Process) FillDisk() (free func()) {
	p.t.Helper()
	size, err := strconv.ParseUint(p.Info("aof_current_size"), 10, 64)
	Must(p.t, err)
	limit := func(size uint64) {
		Must(p.t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(size + 10)
	return func() { limit(unix.RLIM_INFINITY) }
}
