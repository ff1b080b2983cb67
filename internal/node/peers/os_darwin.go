package peers

import "golang.org/x/sys/unix"

// bootID returns a text that changes when the machine restarts, or "" if there is none.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

// leaseClock runs, on macOS, while the machine is suspended.
const leaseClock = unix.CLOCK_MONOTONIC

func limitUnacknowledged(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(deadAfter.Seconds()))
}
