// Package config holds a node's options: it reads redis.conf and the command line, and answers CONFIG GET,
// SET and REWRITE.
//
// An option is a field of [Config] and a row that binds it: names, default, when it may change, its syntax and
// a sentence. Parsing, CONFIG, the usage text and docs/configuration.md all derive from the rows. The rows of
// the value types are in internal/engine/limits, beside the struct that the engine reads.
//
// A Config is a plain value. [Config.With] returns a changed copy or an error, so a CONFIG SET of several
// options applies all or none, and the node then passes the new values on to its parts.
//
// A redis.conf should work as it is, so the package also knows options that slotkv lacks. Those in fixed.go
// have one value here or no effect, and CONFIG shows them. Those in foreign.go are known only in a file. An
// unknown option stops the start, since it may bear on safety or access.
package config
