package node

import (
	"errors"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/node/clients"
)

var (
	errNeedsSecret = errors.New("a cluster's node with a password or a restricted default user needs a cluster-secret, " +
		"or anyone could join the cluster and change it: start every sentinel, node and clusterctl with the same " +
		"SLOTKV_CLUSTER_SECRET or --cluster-secret-file")
	errSecretAsPassword = errors.New("a password that is also the cluster-secret allows everything, so only an unrestricted " +
		"default user may have it: start the cluster with a SLOTKV_CLUSTER_SECRET of its own")
	errSecretRevoked = errors.New("the default user's password is also the cluster-secret, and would go on working as that: " +
		"start the cluster with the new password, or with a SLOTKV_CLUSTER_SECRET of its own")
)

// closed reports whether the node keeps anything from those who have no credentials.
func (n *node) closed() bool { return !n.access.users.Default.Public() }

// checkUser refuses a user whose limits could be got around by way of the cluster. Sentinels and other nodes know
// no users, only the secret: without one they obey anyone, and whoever has it is exempt from all rules.
func (n *node) checkUser(u *acl.User) error {
	secret, isDefault := n.Config.ClusterSecret, u.Name == acl.DefaultName
	if isDefault && secret != "" && n.access.users.Default.HasPassword(secret) {
		n.access.secretGivenOut = true
	}
	switch {
	case isDefault && u.Public():
		return nil
	case secret == "":
		return choose(isDefault && len(n.Config.Join) > 0, errNeedsSecret, nil)
	case u.HasPassword(secret):
		return choose(isDefault && u.Enabled && u.Unrestricted(), nil, errSecretAsPassword)
	case isDefault && n.access.secretGivenOut:
		return errSecretRevoked
	}
	return nil
}

// withholds reports whether an option's value is kept from a client, as it would lift the client's limits.
func (n *node) withholds(c *clients.Client, name, value string) bool {
	isPassword := name == "requirepass" || name == "masterauth" || name == "primaryauth"
	isSecret := isPassword && value != "" && value == n.Config.ClusterSecret
	return isSecret && c != nil && c.User != nil && !c.User.Unrestricted()
}

// vet reports whether a peer's messages may be passed on. In a closed cluster they may not come from a node
// that has been kept out, since anyone can publish there.
func (n *node) vet(p *clients.Peer) bool {
	m := n.cluster.current
	if p.Vetted == m.Version {
		return true
	}
	sender := m.Node(p.Member.ID)
	if m.Closed() && (sender == nil || sender.Member != p.Member || m.Shuns(sender)) {
		return false
	}
	p.Vetted = m.Version
	return true
}
