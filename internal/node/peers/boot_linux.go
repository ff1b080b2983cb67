package peers

import (
	"os"
	"strings"
)

// bootID returns a text that changes when the machine restarts, or "" if there is none.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
