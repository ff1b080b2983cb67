// Package release names the version of the programs.
package release

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Version is slotkv's own. make dist reads it from this line.
const Version = "0.1.0"

// RedisVersion is the level of the commands, which clients go by.
const RedisVersion = "7.4.0"

// Build returns the version and, for a program that was built in a checkout, the commit: 0.1.0+5fcc5d0.
var Build = sync.OnceValue(func() string {
	if info, known := debug.ReadBuildInfo(); known {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%s+%.7s", Version, setting.Value)
			}
		}
	}
	return Version
})
