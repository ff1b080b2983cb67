//go:build !linux

package peers

import "golang.org/x/sys/unix"

// leaseClock runs, on macOS, while the machine is suspended.
const leaseClock = unix.CLOCK_MONOTONIC
