package helm

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestTheLifeOfARelease(t *testing.T) {
	k := newKube(t)
	app := &application{t: t, connect: func() redis.UniversalClient {
		return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{release + domain + ":6379"}, Password: k.secrets[release]["password"], Dialer: k.dial})
	}}
	first := k.render("--set=shards=2")
	must(t, k.runHooks("pre-install", first))
	must(t, k.runHooks("pre-upgrade", first)) // as Argo CD does at its first sync, when there is no cluster
	k.startNodesAlone(first)
	must(t, k.deploy("install", slices.DeleteFunc(first, func(o object) bool { return o.Kind == "Secret" })))
	k.expectPairs(2)

	_ = app.during(func() { k.crash(k.shards()[0][0].pod()) }) // Clients may notice that.
	k.expectPairs(2)

	upgrade := func(values string) manifest { return k.render("--is-upgrade", "--set=logFormat=json", "--set", values) }
	two, three := upgrade("shards=2"), upgrade("shards=3")
	app.unnoticed("the restarts", func() { must(t, k.deploy("upgrade", two)) })
	app.unnoticed("the growth", func() { must(t, k.deploy("upgrade", three)) })
	k.expectPairs(3)

	k.mixShards()
	app.unnoticed("the shrinking", func() { must(t, k.deploy("rollback", two)) })
	k.expectPairs(2)

	app.unnoticed("the growth on old volumes", func() { must(t, k.deploy("upgrade", three)) })
	k.expectPairs(3)

	// What does not fit into fewer shards is not given up.
	k.mustCtl("config", "set", "maxmemory", "1")
	if err := k.deploy("rollback", two); !strings.Contains(fmt.Sprint(err), "room") {
		t.Errorf("shrinking without room gave %v", err)
	}
	k.mustCtl("config", "unset", "maxmemory")
	k.expectPairs(3)
	app.expectKeys()
}

// startNodesAlone shows that without sentinels a node is not ready, and yet would not be killed.
func (k *kube) startNodesAlone(m manifest) {
	must(k.t, k.apply(slices.DeleteFunc(slices.Clone(m), func(o object) bool { return o.Metadata.Name == "slotkv-sentinel" })))
	for _, p := range k.running() {
		must(k.t, await(func() error { return p.check(p.container().Liveness) }))
		if p.check(p.container().Readiness) == nil {
			k.t.Errorf("%s is ready without sentinels", p.name)
		}
	}
}

// crash kills a pod, and has it come back.
func (k *kube) crash(name string) {
	p := k.pod(name)
	k.withdraw(p)
	run(k.t, "docker", "kill", p.id)
	must(k.t, k.apply(k.current))
	must(k.t, k.awaitReady(k.pod(name)))
}

// mixShards has the last pod lead the first shard, and one of the first pods serve in the last shard.
func (k *kube) mixShards() {
	shards := k.shards()
	onLastMachine := func(members []member) string {
		return members[slices.IndexFunc(members, func(m member) bool { return m.Machine == fmt.Sprint("machine", machines-1) })].Addr
	}
	early, late := onLastMachine(shards[0]), onLastMachine(shards[2])
	k.mustCtl("remove-node", early)
	k.mustCtl("remove-node", late)
	for shard, addr := range map[string]string{"1": late, "3": early} {
		must(k.t, await(func() error { // It has to have joined again.
			_, err := k.ctl("add-replica", shard, "--node", addr)
			return err
		}))
	}
	k.mustCtl("failover", "--to", late)
}

func TestAnUnshardedReleaseWithEverythingOn(t *testing.T) {
	k := newKube(t)
	config := k.issueCertificate("certificate")
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := k.dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		named := config.Clone()
		named.ServerName, _, _ = net.SplitHostPort(addr)
		return tls.Client(conn, named), nil
	}
	app := &application{t: t, connect: func() redis.UniversalClient {
		return redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: "mymaster", SentinelAddrs: []string{release + domain + ":26379"}, Password: k.secrets[release]["password"], Dialer: dial,
		})
	}}
	m := k.render(everything, "--set=unsharded=true,spares=0")
	must(t, k.deploy("install", m))
	k.expectPairs(1)
	app.unnoticed("the change of the secret", k.changeSecret)
	k.scrape(m)
	k.useConsole()

	// An uninstall leaves the volumes and the Secret, so the next install renders none.
	must(t, together(k.running(), k.stop))
	must(t, k.deploy("install", slices.DeleteFunc(m, func(o object) bool { return o.Kind == "Secret" })))
	k.expectPairs(1)
	app.expectKeys()

	// The site is lost, but for the archiver's volume.
	must(t, await(func() error {
		out, err := k.arc("verify", "/archive/slotkv")
		if last := out[strings.LastIndex(out, "\n")+1:]; !strings.HasPrefix(last, "Restorable") {
			return errors.Join(fmt.Errorf("the archive does not end in a restorable span: %s", out), err)
		}
		return err
	}))
	must(t, k.stop(k.pod("slotkv-archiver-0")))
	must(t, together(k.running(), func(p *pod) error {
		err := k.stop(p)
		for _, claim := range p.claims {
			err = errors.Join(err, os.RemoveAll(filepath.Join(k.dir, claim)))
		}
		return err
	}))
	must(t, k.deploy("install", k.render(everything, "--is-upgrade", "--set=unsharded=true,spares=0,archiver.folder=second")))
	_, err := k.arc("restore", "/archive/slotkv")
	must(t, err)
	app.expectKeys()
}

// arc runs clusterctl in the archiver's pod, as the chart's notes do.
func (k *kube) arc(args ...string) (string, error) {
	p := k.pod("slotkv-archiver-0")
	words := []string{"docker", "exec", p.id, "clusterctl"}
	for _, arg := range p.container().Args {
		if strings.HasPrefix(arg, "--addr=") || strings.Contains(arg, "-file=") {
			words = append(words, arg)
		}
	}
	return try(append(words, args...)...)
}

// changeSecret takes the three steps of docs/security.md in the Secret, and so in every pod's file.
func (k *kube) changeSecret() {
	old := k.secrets[release]["cluster-secret"]
	for i, text := range []string{old + "\nanother-secret", "another-secret\n" + old, "another-secret"} {
		k.secrets[release]["cluster-secret"] = text
		for _, p := range k.running() {
			_, err := k.mounts(p)
			must(k.t, err)
		}
		must(k.t, together(k.running(), func(p *pod) error {
			return await(func() error {
				if log, err := try("sh", "-c", `docker logs "$0" 2>&1`, p.id); strings.Count(log, "cluster-secret has been reloaded") <= i {
					return errors.Join(fmt.Errorf("%s has not read the secret again", p.name), err)
				}
				return nil
			})
		}))
	}
}

// useConsole has the console plan an operation, for which it must get into the cluster.
func (k *kube) useConsole() {
	url := "http://" + k.pod("slotkv-console-0").addr("web") + "/api/plans"
	for _, host := range []string{"slotkv-console" + domain + ":8080", "kv.example.com"} {
		must(k.t, fetch(url, patience, func(r *http.Request) {
			r.Method = http.MethodPost
			r.Host = host
			r.Body = io.NopCloser(strings.NewReader(`{"kind": "failover", "shard": 1}`))
			r.Header.Set("Authorization", "Bearer "+k.secrets[release]["console-token"])
		}))
	}
}

// scrape asks for the metrics of each pod that has them, as the ServiceMonitor says.
func (k *kube) scrape(m manifest) {
	endpoint := m.find("ServiceMonitor", release).Spec.Endpoints[0]
	user, password := endpoint.BasicAuth["username"], endpoint.BasicAuth["password"]
	for _, p := range k.running() {
		if p.name == "slotkv-console-0" {
			continue
		}
		url := "http://" + p.addr(endpoint.Port) + "/metrics"
		must(k.t, await(func() error {
			return fetch(url, patience, func(r *http.Request) {
				r.SetBasicAuth(k.secrets[user.Name][user.Key], k.secrets[password.Name][password.Key])
			})
		}))
		if err := fetch(url, patience, func(*http.Request) {}); !strings.Contains(fmt.Sprint(err), "401") {
			k.t.Errorf("%s answers a scrape without credentials with %v", p.name, err)
		}
	}
}

// issueCertificate makes a Secret for the names that docs/kubernetes.md lists, and returns a client's side of it.
func (k *kube) issueCertificate(secret string) *tls.Config {
	public, key, err := ed25519.GenerateKey(nil)
	must(k.t, err)
	own := &x509.Certificate{
		DNSNames:  []string{release + domain, "*.slotkv-node" + domain, "*.slotkv-sentinel" + domain},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	own.Subject.CommonName = release
	signed, err := x509.CreateCertificate(rand.Reader, own, own, public, key)
	must(k.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(k.t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	k.secrets[secret] = map[string]string{
		"tls.crt": string(certificate), "ca.crt": string(certificate), "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}}}
	config.RootCAs.AppendCertsFromPEM(certificate)
	return config
}
