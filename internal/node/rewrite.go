package node

import (
	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine"
)

// CONFIG REWRITE
func (n *node) configRewrite(s *engine.Session, _ [][]byte) error {
	if n.Config.File == "" {
		return engine.Error("ERR The server is running without a config file")
	}
	if err := n.Config.Rewrite(n.usersToFile()); err != nil {
		return engine.Errorf("ERR Rewriting config file: %v", err)
	}
	s.Reply.OK()
	return nil
}

// usersToFile returns the users' definitions, unless an aclfile has them, and whether requirepass says all there is.
func (n *node) usersToFile() (users string, plain bool) {
	if n.Config.ACLFile != "" {
		return "", false
	}
	fresh := acl.New(n.Engine.Catalog())
	fresh.RequirePassword(n.Config.RequirePass)
	users = n.access.users.File()
	return users, users == fresh.File()
}
