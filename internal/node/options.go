package node

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/platform/goheap"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// configure passes on the options that others keep a copy of.
func (n *node) configure() {
	cfg := n.config
	n.level.Set(cfg.LogLevel)
	n.engine.SetNotifications(cfg.NotifyKeyspaceEvents)
	n.engine.Limits = cfg.Limits
	n.engine.SetDialect(cfg.RDBDialect)
	n.engine.SetShardedDatabases(cfg.ClusterDatabases)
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
	if cl := n.cluster; cl != nil {
		cl.departures = cfg.Departures()
		cl.nextReport = time.Time{}
	}
}

func (n *node) configureMemory() {
	m := &n.config.Memory
	n.engine.SetMemoryLimit(engine.MemoryLimit{
		Bytes: m.MaxMemory, Policy: m.EvictionPolicy, Samples: m.EvictionSamples,
		LogFactor: m.LFULogFactor, DecayMinutes: m.LFUDecayMinutes, NoCompaction: !m.ActiveDefrag, MaxString: m.MaxBulk,
	})
}

// CheckOptions implements commands.Control.
func (n *node) CheckOptions(pairs [][2]string) (config.Config, error) {
	changed, err := n.config.With(pairs)
	if err := goheap.CanGrow(n.config.BacklogSize, changed.BacklogSize); err != nil {
		return changed, engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'repl-backlog-size') - %v", err)
	}
	if err == nil {
		err = n.reloadTLS(&changed, pairs)
	}
	return changed, err
}

// SetOptions implements commands.Control.
func (n *node) SetOptions(pairs [][2]string, inTransaction bool) error {
	changed, err := n.CheckOptions(pairs)
	if err == nil {
		err = n.access.CheckConfig(&changed)
	}
	if err != nil {
		return err
	}
	if inTransaction && changed.AppendOnly != n.config.AppendOnly {
		err = errors.New("it cannot be changed in a transaction")
	} else {
		err = n.reconfigure(changed)
	}
	if err != nil {
		return engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'appendonly') - %v", err)
	}
	return nil
}

// OwnConfig implements commands.Control.
func (n *node) OwnConfig() config.Config {
	if n.cluster == nil {
		return *n.config
	}
	return n.cluster.settings.OwnConfig()
}

// reconfigure puts options in force, or none if the AOF cannot be switched.
func (n *node) reconfigure(changed config.Config) error {
	old := *n.config
	*n.config = changed
	if changed.AppendOnly != old.AppendOnly {
		if err := n.switchAOF(); err != nil {
			*n.config = old
			return err
		}
	}
	n.configure()
	n.mailbox.Post(n.updateAdmission)
	return nil
}

func (n *node) switchAOF() error {
	switch {
	case n.store.Loading:
		return engine.Error("the node is loading its data")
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
	if file, follows := cfg.ClusterSecret.(*trust.SecretFile); follows {
		go file.Watch(n.ctx, n.log, func() {})
	}
	var shown trust.Credentials
	if cfg.DialsTLS() {
		shown.Certs = n.certs
	}
	if len(cfg.Join) > 0 {
		shown.Secret = cfg.ClusterSecret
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

// EditUsers implements commands.Control.
func (n *node) EditUsers(e clients.UserEdit) error { return n.cluster.settings.Edit(e) }
