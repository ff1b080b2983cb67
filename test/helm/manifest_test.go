package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	chart      = "deploy/helm"
	everything = "--values=test/helm/testdata/everything.yaml"
	namespace  = "prod"
	release    = "slotkv"
	domain     = "." + namespace + ".svc.cluster.local"

	// patience ends a step that would otherwise hang.
	patience = 3 * time.Minute
)

// An object has those fields of all kinds that the tests act on.
type object struct {
	Kind     string
	Metadata metadata
	Data     map[string]string
	Spec     struct {
		Replicas             int
		ServiceName          string `yaml:"serviceName"`
		PodManagementPolicy  string `yaml:"podManagementPolicy"`
		Template             podTemplate
		VolumeClaimTemplates []object `yaml:"volumeClaimTemplates"`

		ClusterIP       string `yaml:"clusterIP"`
		PublishNotReady bool   `yaml:"publishNotReadyAddresses"`
		Selector        map[string]any

		Endpoints []struct {
			Port      string
			BasicAuth map[string]struct{ Name, Key string } `yaml:"basicAuth"`
		}
	}
}

type metadata struct {
	Name                string
	Labels, Annotations map[string]string
}

type podTemplate struct {
	Metadata metadata
	Spec     struct {
		Grace           int `yaml:"terminationGracePeriodSeconds"`
		SecurityContext struct {
			User    int `yaml:"runAsUser"`
			Group   int `yaml:"runAsGroup"`
			FSGroup int `yaml:"fsGroup"`
		} `yaml:"securityContext"`
		Volumes    []volume
		Containers []container
	}
}

type volume struct {
	Name   string
	Secret struct {
		Name  string      `yaml:"secretName"`
		Mode  os.FileMode `yaml:"defaultMode"`
		Items []struct{ Key, Path string }
	}
	Claim struct {
		Name string `yaml:"claimName"`
	} `yaml:"persistentVolumeClaim"`
	Empty *struct{} `yaml:"emptyDir"`
}

type container struct {
	Image         string
	Command, Args []string
	Env           []struct {
		Name      string
		ValueFrom struct {
			FieldRef struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name     string
		Path     string `yaml:"mountPath"`
		ReadOnly bool   `yaml:"readOnly"`
	} `yaml:"volumeMounts"`
	Resources       struct{ Limits map[string]string }
	SecurityContext struct {
		ReadOnly     bool `yaml:"readOnlyRootFilesystem"`
		Escalation   bool `yaml:"allowPrivilegeEscalation"`
		Capabilities struct{ Drop []string }
	} `yaml:"securityContext"`
	Liveness  *probe `yaml:"livenessProbe"`
	Readiness *probe `yaml:"readinessProbe"`
}

type probe struct {
	HTTP      struct{ Path, Port string } `yaml:"httpGet"`
	TCP       struct{ Port string }       `yaml:"tcpSocket"`
	Delay     int                         `yaml:"initialDelaySeconds"`
	Period    int                         `yaml:"periodSeconds"`
	Timeout   int                         `yaml:"timeoutSeconds"`
	Threshold int                         `yaml:"failureThreshold"`
}

// A manifest is a revision of the release, with its hooks.
type manifest []object

// find returns the zero object if there is none.
func (m manifest) find(kind, name string) object {
	if i := slices.IndexFunc(m, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name }); i >= 0 {
		return m[i]
	}
	return object{}
}

func (o object) selects(labels map[string]string) bool {
	for name, value := range o.Spec.Selector {
		if labels[name] != value {
			return false
		}
	}
	return len(o.Spec.Selector) > 0
}

// try runs a command at the repository's root and returns its standard output. No helm sees the user's Kubernetes.
func try(words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = "../.."
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HELM_") }), "KUBECONFIG="+os.DevNull)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%.300s: %w\n%s%s", strings.Join(words, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func run(t *testing.T, words ...string) string {
	t.Helper()
	out, err := try(words...)
	must(t, err)
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func template(flags ...string) (string, error) {
	return try(append([]string{"helm", "template", release, chart, "--namespace", namespace}, flags...)...)
}

func render(t *testing.T, flags ...string) manifest {
	t.Helper()
	text, err := template(flags...)
	must(t, err)
	return parse(t, text)
}

func parse(t *testing.T, text string) (m manifest) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return m
		}
		must(t, err)
		m = append(m, o)
	}
}

// seconds returns a field of a manifest, or Kubernetes's default for it.
func seconds(field, otherwise int) time.Duration {
	return time.Duration(cmp.Or(field, otherwise)) * time.Second
}
