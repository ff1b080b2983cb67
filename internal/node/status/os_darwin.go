package status

import "golang.org/x/sys/unix"

// systemMemory returns the bytes of RAM that the machine has.
func systemMemory() (int64, error) {
	bytes, err := unix.SysctlUint64("hw.memsize")
	return int64(bytes), err
}
