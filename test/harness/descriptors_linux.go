package harness

import "golang.org/x/sys/unix"

// DenyDescriptors has the kernel refuse the node any new file or socket, until the result is called.
func (p *Process) DenyDescriptors() (allow func()) {
	p.t.Helper()
	var was unix.Rlimit
	Must(p.t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NOFILE, nil, &was))
	Must(p.t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: was.Max}, nil))
	return func() { Must(p.t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NOFILE, &was, nil)) }
}
