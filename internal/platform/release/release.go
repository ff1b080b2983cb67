// Package release names the version of the programs.
package release

// Version is slotkv's own. make dist reads it from this line.
const Version = "0.1.0"

// RedisVersion is the level of the commands, which clients go by.
const RedisVersion = "7.2.4"
