package helm

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// machines is how many the pods are spread over. Each keeps its own, as with local volumes.
const machines = 2

// A kube stands in for Kubernetes and for Helm's dealings with it, on a Docker network that leads nowhere else.
type kube struct {
	t       *testing.T
	name    string // of the network and the image, and a label of the containers
	dir     string // of the volumes
	gateway netip.Addr
	dns     *dns
	secrets map[string]map[string]string

	mu      sync.Mutex
	current manifest
	pods    map[string]*pod
	lastIP  netip.Addr
}

func newKube(t *testing.T) *kube {
	k := &kube{
		t: t, name: "slotkvhelm" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir(),
		secrets: map[string]map[string]string{}, pods: map[string]*pod{},
	}
	run(t, "make", "image", "SLOTKV_IMAGE="+k.name+":test")
	t.Cleanup(func() { run(t, "docker", "rmi", k.name+":test") })

	// Docker finds a free subnet, but gives out chosen addresses only in one that was asked for.
	run(t, "docker", "network", "create", "--internal", k.name)
	subnet := run(t, "docker", "network", "inspect", "--format={{(index .IPAM.Config 0).Subnet}}", k.name)
	run(t, "docker", "network", "rm", k.name)
	run(t, "docker", "network", "create", "--internal", "--subnet", subnet, k.name)
	t.Cleanup(func() { run(t, "docker", "network", "rm", k.name) })
	k.gateway = netip.MustParsePrefix(subnet).Addr().Next()
	k.lastIP = k.gateway
	k.dns = serveDNS(t, k.gateway)
	t.Cleanup(k.removeContainers)
	return k
}

func (k *kube) removeContainers() {
	for _, p := range k.running() {
		p.stopProbing()
	}
	names := strings.Fields(run(k.t, "docker", "ps", "--all", "--format={{.Names}}", "--filter=label="+k.name))
	for _, name := range names {
		if k.t.Failed() {
			k.t.Logf("%s:\n%s", name, logOf(name))
		}
	}
	if len(names) > 0 {
		run(k.t, append([]string{"docker", "rm", "--force"}, names...)...)
	}
}

func (k *kube) render(flags ...string) manifest {
	k.t.Helper()
	own := fmt.Sprintf("--set=image.repository=%s,image.tag=test,dnsCacheSeconds=%d,job.timeout=1m", k.name, dnsLag/time.Second)
	return render(k.t, append([]string{own}, flags...)...)
}

// deploy is `helm install`, `upgrade` or `rollback`, with --wait.
func (k *kube) deploy(verb string, m manifest) error {
	began := time.Now()
	defer func() { k.t.Logf("%s took %.0f s", verb, time.Since(began).Seconds()) }()
	if err := k.runHooks("pre-"+verb, m); err != nil {
		return err
	}
	if err := k.apply(m); err != nil {
		return err
	}
	if err := k.awaitReady(k.running()...); err != nil {
		return err
	}
	return k.runHooks("post-"+verb, m)
}

func (k *kube) runHooks(event string, m manifest) error {
	for _, o := range m {
		switch {
		case !slices.Contains(strings.Split(o.Metadata.Annotations["helm.sh/hook"], ","), event):
		case o.Kind == "Secret":
			k.secrets[o.Metadata.Name] = map[string]string{}
			for key, encoded := range o.Data {
				text, err := base64.StdEncoding.DecodeString(encoded)
				must(k.t, err)
				k.secrets[o.Metadata.Name][key] = string(text)
			}
		default:
			if err := k.runJob(o); err != nil {
				return err
			}
		}
	}
	return nil
}

// runJob gives a Job one try, so that its backoffLimit hides no fault.
func (k *kube) runJob(job object) error {
	p := &pod{name: job.Metadata.Name, template: job.Spec.Template}
	if err := k.start(p); err != nil {
		return err
	}
	defer k.withdraw(p)
	return k.wait(p)
}

// apply has the controllers of all workloads act at once.
func (k *kube) apply(m manifest) error {
	k.mu.Lock()
	k.current = m
	k.mu.Unlock()
	return together(m, func(o object) error {
		switch {
		case o.Kind == "StatefulSet" && o.Spec.PodManagementPolicy != "Parallel":
			return errors.New("only parallel StatefulSets are played here")
		case o.Kind == "StatefulSet", o.Kind == "Deployment":
			return k.reconcile(o)
		}
		return nil
	})
}

// reconcile starts and stops pods all at once, and then replaces the outdated ones from the last to the first.
func (k *kube) reconcile(o object) error {
	ordinals := make([]int, max(o.Spec.Replicas, len(k.running())))
	for i := range ordinals {
		ordinals[i] = i
	}
	err := together(ordinals, func(i int) error {
		wanted := podOf(o, i)
		switch p := k.pod(wanted.name); {
		case p == nil && i < o.Spec.Replicas:
			return k.start(wanted)
		case p != nil && i >= o.Spec.Replicas:
			return k.stop(p)
		}
		return nil
	})
	for i := o.Spec.Replicas - 1; i >= 0 && err == nil; i-- {
		wanted := podOf(o, i)
		if p := k.pod(wanted.name); !reflect.DeepEqual(p.template, wanted.template) {
			err = errors.Join(k.stop(p), k.start(wanted), k.awaitReady(wanted))
		}
	}
	return err
}

func podOf(o object, ordinal int) *pod {
	p := &pod{
		name: fmt.Sprint(o.Metadata.Name, "-", ordinal), machine: fmt.Sprint("machine", ordinal%machines),
		subdomain: o.Spec.ServiceName, template: o.Spec.Template, claims: map[string]string{},
	}
	for _, claim := range o.Spec.VolumeClaimTemplates {
		p.claims[claim.Metadata.Name] = claim.Metadata.Name + "-" + p.name
	}
	return p
}

func together[T any](items []T, do func(T) error) error {
	failures := make([]error, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { failures[i] = do(item) })
	}
	all.Wait()
	return errors.Join(failures...)
}

func (k *kube) pod(name string) *pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pods[name]
}

func (k *kube) running() []*pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.pods))
}

func (k *kube) awaitReady(pods ...*pod) error {
	return await(func() error {
		if i := slices.IndexFunc(pods, func(p *pod) bool { return !p.ready.Load() }); i >= 0 {
			return fmt.Errorf("%s is not ready", pods[i].name)
		}
		return nil
	})
}

// await returns nil as soon as check does, and its last error after a minute.
func await(check func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// dial is how an application's pod connects: by a pod's name, or by a Service's to one of its ready pods.
// Nothing answers at the address of a pod that has gone, hence the short timeout that the docs advise.
func (k *kube) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(addr)
	ip := k.dns.lookup(host)
	k.mu.Lock()
	service := k.current.find("Service", strings.TrimSuffix(host, domain))
	k.mu.Unlock()
	for _, p := range k.running() {
		if p.ready.Load() && service.selects(p.template.Metadata.Labels) {
			ip = p.ip
		}
	}
	if !ip.IsValid() {
		return nil, &net.OpError{Op: "dial", Net: network, Err: &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}}
	}
	return (&net.Dialer{Timeout: time.Second}).DialContext(ctx, network, net.JoinHostPort(ip.String(), port))
}
