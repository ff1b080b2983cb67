package peers

import "golang.org/x/sys/unix"

// leaseClock runs while the machine is suspended.
const leaseClock = unix.CLOCK_BOOTTIME
