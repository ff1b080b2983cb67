package clients

import (
	"errors"
	"slices"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// ErrNeedsSecret refuses a member whose users could be got around.
var ErrNeedsSecret = errors.New("a cluster's node with a password or a restricted default user needs a cluster-secret, " +
	"or anyone could join the cluster and change it: start every sentinel, node and clusterctl with the same " +
	"SLOTKV_CLUSTER_SECRET or --cluster-secret-file, or under compose with the cluster's password")

var (
	errSecretAsPassword = errors.New("a password that is also the cluster-secret allows everything, so only an unrestricted " +
		"default user may have it: start the cluster with a SLOTKV_CLUSTER_SECRET of its own")
	errSecretRevoked = errors.New("the default user's password is also the cluster-secret, and would go on working as that: " +
		"start the cluster with the new password, or with a SLOTKV_CLUSTER_SECRET of its own")
)

// checkUser refuses a user whose limits could be got around by way of the cluster. Sentinels and other nodes know
// no users, only the secret: without one they obey anyone, and whoever has it is exempt from all rules.
func (a *Access) checkUser(u *acl.User) error {
	secrets, isDefault := a.server.config.ClusterSecret.All(), u.Name == acl.DefaultName
	for _, secret := range secrets {
		if isDefault && a.Users.Default.HasPassword(string(secret)) {
			a.givenOut[secret] = true
		}
	}
	isMember := len(a.server.config.Join) > 0
	if isDefault && u.Public() && (!isMember || len(secrets) == 0) {
		return nil
	}
	if isDefault && len(secrets) == 0 && isMember {
		return ErrNeedsSecret
	}
	for _, secret := range secrets {
		switch has := u.HasPassword(string(secret)); {
		case has && (!isDefault || !u.Enabled || !u.Unrestricted()):
			return errSecretAsPassword
		case !has && isDefault && a.givenOut[secret]:
			return errSecretRevoked
		}
	}
	return nil
}

// Withholds reports whether an option's value is kept from a client, as it would lift the client's limits.
func (a *Access) Withholds(c *Client, name, value string) bool {
	isPassword := name == "requirepass" || name == "masterauth" || name == "primaryauth"
	isSecret := isPassword && slices.Contains(a.server.config.ClusterSecret.All(), trust.Secret(value))
	return isSecret && c != nil && c.User != nil && !c.User.Unrestricted()
}

// Prove takes one of the two steps in which a peer proves the cluster's secret, and returns the status to reply.
func (a *Access) Prove(c *Client, args [][]byte) (string, error) {
	reply, proven, err := c.Challenge.Answer(a.server.config.ClusterSecret, args)
	if err != nil {
		return "", a.refusePeer(c, err)
	}
	if proven {
		c.User = nil
		c.Authenticated = true
		a.AdmitPeer(c)
	}
	return reply, nil
}

// RequireSecret returns an error if the cluster has a secret, and the connection has not proved it.
func (a *Access) RequireSecret(c *Client) error {
	if len(a.server.config.ClusterSecret.All()) > 0 && c.User != nil {
		return a.refusePeer(c, trust.ErrUnproven)
	}
	return nil
}

func (a *Access) refusePeer(c *Client, why error) error {
	a.refusals.Log(a.server.log, "a peer", c.Addr, why)
	return engine.Error(why.Error())
}

// AdmitPeer counts a connection as a peer, which frees its place among the clients.
func (a *Access) AdmitPeer(c *Client) {
	if c.Quota() == OverflowQuota {
		a.server.Stats.Accepted++
	}
	c.SetQuota(PeerQuota)
	a.guard(c)
}
