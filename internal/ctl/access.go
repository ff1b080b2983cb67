package ctl

import (
	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/trust"
)

// Access is what lets a Ctl into a cluster.
type Access struct {
	trust.Credentials
	User, Password string // for nodes, unless there is a secret, which allows everything
}

func (a Access) forSentinels() redis.Options { return redis.Options{Dialer: a.Dial} }

func (a Access) forNodes() redis.Options {
	options := a.forSentinels()
	if a.Secret == "" {
		options.Username, options.Password = a.User, a.Password
	}
	return options
}
