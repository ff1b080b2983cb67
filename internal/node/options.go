package node

import (
	"errors"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// configure passes on the options that others keep a copy of.
func (n *node) configure() {
	cfg := n.config
	n.level.Set(cfg.LogLevel)
	n.engine.SetNotifications(cfg.NotifyKeyspaceEvents)
	n.engine.Limits = cfg.Limits
	n.engine.LimitTracking(cfg.TrackedKeys)
	n.configureCommands()
	n.watchScripts()
	n.login.Set(cfg.PrimaryUser, cfg.PrimaryAuth)
	n.access.Configure()
	n.configureMemory()
	if err := n.listeners.Tune(cfg.TCPKeepAlive); err != nil {
		n.log.Warn("cannot apply tcp-keepalive", "error", err)
	}
	n.store.Configure()
	if n.replicas.Backlog.Size() > 0 {
		n.replicas.KeepBacklog()
	}
}

func (n *node) configureMemory() {
	m := &n.config.Memory
	n.engine.SetMemoryLimit(engine.MemoryLimit{
		Bytes: m.MaxMemory, Policy: m.EvictionPolicy, Samples: m.EvictionSamples,
		LogFactor: m.LFULogFactor, DecayMinutes: m.LFUDecayMinutes, NoCompaction: !m.ActiveDefrag, MaxString: m.MaxBulk,
	})
}

// SetOptions implements commands.Control.
func (n *node) SetOptions(pairs [][2]string, inTransaction bool) error {
	old := *n.config
	changed, err := old.With(pairs)
	if err == nil {
		err = n.access.CheckConfig(&changed)
	}
	if err == nil {
		err = n.reloadTLS(&changed, pairs)
	}
	if err != nil {
		return err
	}
	*n.config = changed
	if changed.AppendOnly != old.AppendOnly {
		if err := n.switchAOF(inTransaction); err != nil {
			*n.config = old
			return engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'appendonly') - %v", err)
		}
	}
	n.configure()
	n.mailbox.Post(n.updateAdmission)
	return nil
}

func (n *node) switchAOF(inTransaction bool) error {
	switch {
	case n.store.Loading:
		return engine.Error("the node is loading its data")
	case inTransaction:
		return engine.Error("it cannot be changed in a transaction")
	case n.config.AppendOnly:
		n.keepLog()
		return n.store.StartAOF(n.shipper.Ship())
	}
	n.shipper.Ship()
	if err := n.store.StopAOF(); err != nil { // it is off all the same, which is the way out of a failed disk
		n.log.Error("the AOF was left incomplete", "error", err)
	}
	return nil
}

// loadCredentials must come before the node dials or accepts.
func (n *node) loadCredentials() (err error) {
	cfg := n.config
	if cfg.TLSPort != 0 || cfg.DialsTLS() {
		n.certs, err = trust.LoadCerts(cfg.TLSFiles, cfg.TLSAuthClients)
		if err != nil {
			return err
		}
		go n.certs.Watch(n.ctx, n.log)
	}
	var shown trust.Credentials
	if cfg.DialsTLS() {
		shown.Certs = n.certs
	}
	if len(cfg.Join) > 0 {
		shown.Secret = trust.Secret(cfg.ClusterSecret)
	} else { // the primary of replicaof may be any server
		n.ctx = peers.WithLogin(n.ctx, &n.login)
	}
	n.ctx = peers.WithCredentials(n.ctx, shown)
	return nil
}

// reloadTLS is for a CONFIG SET that would change the options so.
func (n *node) reloadTLS(changed *config.Config, pairs [][2]string) (err error) {
	i := slices.IndexFunc(pairs, func(pair [2]string) bool { return strings.HasPrefix(strings.ToLower(pair[0]), "tls-") })
	switch {
	case changed.TLSFiles != n.config.TLSFiles:
		err = errors.New("can't set protected config; put the new file in place of the old")
	case i >= 0 && n.certs != nil:
		_, err = n.certs.Reload()
	}
	if err != nil {
		return engine.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", pairs[i][0], err)
	}
	return nil
}
