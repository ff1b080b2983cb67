package peers

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// bootID returns a text that changes when the machine restarts, or "" if there is none.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// leaseClock runs while the machine is suspended.
const leaseClock = unix.CLOCK_BOOTTIME

func limitUnacknowledged(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter.Milliseconds()))
}
