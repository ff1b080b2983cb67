package status

import "golang.org/x/sys/unix"

// systemMemory returns the bytes of RAM that the machine has.
func systemMemory() (int64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit), err
}
