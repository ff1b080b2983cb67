package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A pod is one container, and what the kubelet does for it.
type pod struct {
	name, machine string
	subdomain     string // the Service that gives it a name, if any
	template      podTemplate
	claims        map[string]string // by volume, those of its StatefulSet

	id          string // of the container
	ip          netip.Addr
	ready       atomic.Bool
	stopProbing func()
}

func (p *pod) container() container { return p.template.Spec.Containers[0] }

func (p *pod) host() string { return p.name + "." + p.subdomain + domain }

// addr returns the address of a named port.
func (p *pod) addr(name string) string {
	for _, port := range p.container().Ports {
		if port.Name == name {
			return fmt.Sprint(p.ip, ":", port.Number)
		}
	}
	return "no port is called " + name
}

// start runs a pod at an address that none has had.
func (k *kube) start(p *pod) error {
	k.mu.Lock()
	k.lastIP = k.lastIP.Next()
	p.ip = k.lastIP
	service := k.current.find("Service", p.subdomain)
	k.mu.Unlock()
	mounts, err := k.mounts(p)
	if err != nil {
		return err
	}
	c, security := p.container(), p.template.Spec.SecurityContext
	words := append([]string{
		"docker", "run", "--detach", "--label", k.name, "--name", fmt.Sprint(k.name, "-", p.name, "-", p.ip), "--network", k.name, "--ip", p.ip.String(),
		"--user", fmt.Sprint(security.User, ":", security.Group), "--group-add", fmt.Sprint(security.FSGroup),
		fmt.Sprint("--read-only=", c.SecurityContext.ReadOnly), fmt.Sprint("--security-opt=no-new-privileges=", !c.SecurityContext.Escalation),
		"--memory", c.Resources.Limits["memory"] + "B", "--entrypoint", c.Command[0],
	}, mounts...)
	for _, capability := range c.SecurityContext.Capabilities.Drop {
		words = append(words, "--cap-drop", capability)
	}
	fields := map[string]string{"metadata.name": p.name, "spec.nodeName": p.machine}
	var references []string
	for _, variable := range c.Env {
		value := fields[variable.ValueFrom.FieldRef.Path] // A label that the pod lacks is empty.
		words = append(words, "--env", variable.Name+"="+value)
		references = append(references, "$("+variable.Name+")", value)
	}
	words = append(append(words, c.Image), c.Command[1:]...)
	for _, arg := range c.Args {
		words = append(words, strings.NewReplacer(references...).Replace(arg))
	}
	p.id, err = try(words...)
	if err != nil {
		return err
	}
	if service.Spec.ClusterIP == "None" && service.Spec.PublishNotReady && service.selects(p.template.Metadata.Labels) {
		k.dns.set(p.host(), p.ip)
	}
	k.probe(p)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pods[p.name] = p
	return nil
}

// mounts writes a pod's files, or renews them, as the kubelet does, and returns Docker's flags for them.
func (k *kube) mounts(p *pod) (flags []string, err error) {
	own := filepath.Join(k.dir, p.ip.String())
	group := p.template.Spec.SecurityContext.FSGroup
	write := func(path, text string, mode os.FileMode) {
		next := path + ".next"
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(next, []byte(text), mode), os.Chown(next, 0, group), os.Rename(next, path))
	}
	for name, text := range map[string]string{
		"hosts":       fmt.Sprintf("127.0.0.1 localhost\n%s %s %s\n", p.ip, p.host(), p.name),
		"resolv.conf": fmt.Sprintf("search %s svc.cluster.local cluster.local\nnameserver %s\noptions ndots:5\n", domain[1:], k.gateway),
	} {
		write(filepath.Join(own, name), text, 0o644)
		flags = append(flags, "--volume", filepath.Join(own, name)+":/etc/"+name)
	}
	folders := map[string]string{}
	claim := func(volume, name string) {
		folder := filepath.Join(k.dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Join(folder, "lost+found"), 0o700), os.Chown(folder, 0, group), os.Chmod(folder, os.ModeSetgid|0o775))
		folders[volume] = folder
	}
	for volume, name := range p.claims {
		claim(volume, name)
	}
	for _, v := range p.template.Spec.Volumes {
		if v.Claim.Name != "" {
			claim(v.Name, v.Claim.Name)
			continue
		}
		if v.Empty != nil {
			claim(v.Name, filepath.Join(p.ip.String(), v.Name))
			continue
		}
		folders[v.Name] = filepath.Join(own, v.Name)
		for _, item := range v.Secret.Items {
			write(filepath.Join(own, v.Name, item.Path), k.secrets[v.Secret.Name][item.Key], v.Secret.Mode)
		}
		for key, text := range k.secrets[v.Secret.Name] {
			if len(v.Secret.Items) == 0 {
				write(filepath.Join(own, v.Name, key), text, v.Secret.Mode)
			}
		}
	}
	for _, mount := range p.container().Mounts {
		flags = append(flags, "--mount", fmt.Sprintf("type=bind,source=%s,target=%s,readonly=%t", folders[mount.Name], mount.Path, mount.ReadOnly))
	}
	return flags, err
}

// probe keeps a pod's readiness up to date, and fails the test where the kubelet would kill the pod.
func (k *kube) probe(p *pod) {
	ctx, cancel := context.WithCancel(k.t.Context())
	var probing sync.WaitGroup
	p.stopProbing = func() {
		cancel()
		probing.Wait()
	}
	watch := func(how *probe, passed func(), failed func(error)) {
		failures := 0
		for pause := seconds(how.Delay, 0); ; pause = seconds(how.Period, 10) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			err := p.check(how)
			failures++
			if err == nil {
				failures = 0
				passed()
			} else if failures >= cmp.Or(how.Threshold, 3) && ctx.Err() == nil {
				failed(err)
			}
		}
	}
	if how := p.container().Readiness; how != nil {
		probing.Go(func() { watch(how, func() { p.ready.Store(true) }, func(error) { p.ready.Store(false) }) })
	}
	if how := p.container().Liveness; how != nil {
		probing.Go(func() { watch(how, func() {}, func(err error) { k.t.Errorf("%s is not alive: %v", p.name, err) }) })
	}
}

func (p *pod) check(how *probe) error {
	timeout := seconds(how.Timeout, 1)
	if how.TCP.Port != "" {
		conn, err := net.DialTimeout("tcp", p.addr(how.TCP.Port), timeout)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return fetch("http://"+p.addr(how.HTTP.Port)+how.HTTP.Path, timeout, func(*http.Request) {})
}

// fetch fails unless the answer is 200. It uses no proxy.
func fetch(url string, timeout time.Duration, prepare func(*http.Request)) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	prepare(request)
	client := http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}

// stop deletes a pod, which must end cleanly within its grace period.
func (k *kube) stop(p *pod) error {
	k.withdraw(p)
	if _, err := try("docker", "stop", "-t", fmt.Sprint(cmp.Or(p.template.Spec.Grace, 30)), p.id); err != nil {
		return err
	}
	return k.wait(p)
}

// withdraw takes a pod out of its Services.
func (k *kube) withdraw(p *pod) {
	p.stopProbing()
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.pods, p.name)
}

// wait returns when a pod has ended, with its log if it has failed.
func (k *kube) wait(p *pod) error {
	code, err := try("docker", "wait", p.id)
	k.dns.set(p.host(), netip.Addr{})
	if err != nil || code == "0" {
		return err
	}
	return fmt.Errorf("%s exited with %s:\n%s", p.name, code, logOf(p.id))
}

func logOf(container string) string {
	text, err := try("sh", "-c", `docker logs --tail 25 "$0" 2>&1`, container)
	if err != nil {
		return err.Error()
	}
	return text
}
