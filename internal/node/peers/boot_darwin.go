package peers

import "golang.org/x/sys/unix"

// bootID returns a text that changes when the machine restarts, or "" if there is none.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
