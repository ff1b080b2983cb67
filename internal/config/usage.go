package config

import (
	"fmt"
	"strings"
)

// Usage describes the options that do something, each with its default.
func Usage() string {
	var b strings.Builder
	b.WriteString(`Usage: slotkv-node [redis.conf] [--name value ...]

  slotkv-node --port 6379 --dir data                                  a single node
  slotkv-node redis.conf --replicaof 10.0.0.5 6379                    its replica
  slotkv-node --join s1:26379,s2:26379,s3:26379                       a member of a cluster
`)
	for _, s := range new(Config).sections() {
		fmt.Fprintf(&b, "\n%s:\n", s.title)
		for _, o := range s.options {
			fmt.Fprintf(&b, "  --%s %s  (%s)\n      %s\n", o.name(), shown(o.initial), plain(o.accepts), plain(o.doc))
		}
	}
	return b.String()
}

// shown returns a value as one would type it.
func shown(text string) string {
	if text == "" {
		return `""`
	}
	return text
}
