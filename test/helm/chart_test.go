package helm

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTheLintersFindNothing(t *testing.T) {
	for name, flags := range map[string][]string{
		"defaults":   nil,
		"everything": {everything},
		"the rest":   {"--set=unsharded=true,cache=true,existingSecret=own,archiver.enabled=true,archiver.s3.url=s3://b/p,archiver.s3.existingSecret=aws,archiver.s3.caConfigMap=ca"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, append([]string{"helm", "lint", "--strict", chart}, flags...)...)
			must(t, kubeLint(t, flags...))
		})
	}
	// It skips what it cannot read, so show that it reads these.
	if err := kubeLint(t, "--set=image.tag=latest"); strings.Count(fmt.Sprint(err), "check: latest-tag") != 5 {
		t.Errorf("kube-linter did not look at both StatefulSets and all Jobs: %v", err)
	}
}

func kubeLint(t *testing.T, flags ...string) error {
	text, err := template(flags...)
	must(t, err)
	file := filepath.Join(t.TempDir(), "manifest.yaml")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	_, err = try("kube-linter", "lint", file)
	return err
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"shard=4":                            "shard",
		"node.storage.sise=1Gi":              "sise",
		"node.resources.limits.memroy=1Gi":   "memroy",
		"shards=0":                           "shards",
		"sentinels=2":                        "sentinels",
		"shards=1024,replicas=2":             "at most 2048",
		"node.resources.limits.memory=1G":    "memory",
		"node.resources.limits.memory=128Mi": "at least 256Mi",
		"node.config.maxmemory=1gb":          "at most 576mb",
		"node.config.requirepass=x":          "would show a secret",
		"node.config.dir=/tmp":               "the chart's to set",
		"tls.enabled=true":                   "needs tls.existingSecret",
		"tls.existingSecret=x":               "needs tls.enabled",
		"archiver.folder=../tmp":             "folder",
		"fullnameOverride=1st":               "with a letter first",

		"archiver.enabled=true,archiver.s3.url=s3://b": "needs archiver.s3.existingSecret",
	} {
		if _, err := template("--set", values); err == nil || !strings.Contains(strings.SplitN(err.Error(), "\n", 2)[1], want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}

func TestTheShapeIsInNoPod(t *testing.T) {
	before, after := render(t), render(t, "--set=shards=5,replicas=2,spares=1")
	for _, name := range []string{"slotkv-node", "slotkv-sentinel"} {
		if !reflect.DeepEqual(before.find("StatefulSet", name).Spec.Template, after.find("StatefulSet", name).Spec.Template) {
			t.Errorf("growing would restart the pods of %s", name)
		}
	}
}

func TestAnEarlierReshapeIsDeletedBeforeVacateRuns(t *testing.T) {
	var got []string
	for _, o := range render(t) {
		if hook := o.Metadata.Annotations; o.Kind == "Job" {
			got = append(got, fmt.Sprint(o.Metadata.Name, " ", hook["helm.sh/hook"], " ", hook["helm.sh/hook-delete-policy"], " ", cmp.Or(hook["helm.sh/hook-weight"], "0")))
		}
	}
	want := []string{
		"slotkv-reshape pre-upgrade,pre-rollback before-hook-creation -1",
		"slotkv-reshape post-install,post-upgrade,post-rollback before-hook-creation 0",
		"slotkv-vacate pre-upgrade,pre-rollback before-hook-creation 0",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the Jobs are %q, want %q", got, want)
	}
}

func TestTwoClustersOfOneParentChartStayApart(t *testing.T) {
	parent := t.TempDir()
	must(t, os.CopyFS(filepath.Join(parent, "charts", "slotkv"), os.DirFS("../../"+chart)))
	must(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`{apiVersion: v2, name: shop, version: 1.0.0,
  dependencies: [{name: slotkv, version: "*", alias: carts}, {name: slotkv, version: "*", alias: pages}]}`), 0o600))
	m := parse(t, run(t, "helm", "template", "shop", parent))
	pods := m.find("StatefulSet", "shop-carts-node").Spec.Template.Metadata.Labels
	if !m.find("Service", "shop-carts").selects(pods) || m.find("Service", "shop-pages").selects(pods) {
		t.Errorf("pods with the labels %v are not behind their own Service alone", pods)
	}
}

func TestMaxmemoryFollowsTheLimit(t *testing.T) {
	for values, want := range map[string]string{
		"node.resources.limits.memory=256Mi": "--maxmemory 72mb",
		"node.resources.limits.memory=64Gi":  "--maxmemory 42912mb",
		"node.config.maxmemory=100mb":        "--maxmemory 100mb",
	} {
		if args := render(t, "--set", values).find("StatefulSet", "slotkv-node").Spec.Template.Spec.Containers[0].Args; !slices.Contains(args, want) {
			t.Errorf("%s: %q lacks %q", values, args, want)
		}
	}
}

func TestWhatAnEarlierInstallHasLeftIsLookedUp(t *testing.T) {
	const sentinels = `{"kind": "StatefulSet", "metadata": {"name": "x", "annotations": {"slotkv/fixed": %q},
		"labels": {"app.kubernetes.io/managed-by": "Helm"}}}`
	secret := `{"kind": "Secret", "metadata": {"name": "slotkv"}}`
	claim := `{"kind": "PersistentVolumeClaim", "metadata": {"name": "data-slotkv-node-0"}}`
	makesSecret := func(flags ...string) bool { return render(t, flags...).find("Secret", release).Kind != "" }

	first := render(t, apiServer(t, nil)...)
	if made := first.find("Secret", release); made.Metadata.Annotations["helm.sh/hook"] != "pre-install" || made.Data["password"] == made.Data["cluster-secret"] {
		t.Errorf("the first install makes %+v", made)
	}
	if makesSecret("--is-upgrade") || makesSecret("--set=existingSecret=own") {
		t.Error("an upgrade, or an install with a Secret of its own, makes a Secret")
	}
	if makesSecret(apiServer(t, map[string]string{"secrets/slotkv": secret, "persistentvolumeclaims/data-slotkv-node-0": claim})...) {
		t.Error("a second install replaces the Secret")
	}
	if _, err := template(apiServer(t, map[string]string{"persistentvolumeclaims/data-slotkv-node-0": claim})...); !strings.Contains(fmt.Sprint(err), "put the Secret back") {
		t.Errorf("an install on volumes whose Secret is gone gave %v", err)
	}

	fixed := first.find("StatefulSet", "slotkv-sentinel").Metadata.Annotations["slotkv/fixed"]
	upgrade := append(apiServer(t, map[string]string{"statefulsets/slotkv-sentinel": fmt.Sprintf(sentinels, fixed)}), "--is-upgrade")
	render(t, append(upgrade, "--set=shards=4")...)
	if _, err := template(append(upgrade, "--set=sentinels=5")...); !strings.Contains(fmt.Sprint(err), "an upgrade cannot change") {
		t.Errorf("an upgrade to five sentinels gave %v", err)
	}
}

// apiServer serves some objects, by their resource and name, and just enough else for helm to look them up.
// It returns the flags that lead helm there.
func apiServer(t *testing.T, objects map[string]string) []string {
	pages := map[string]string{"/version": `{"major": "1", "minor": "33", "gitVersion": "v1.33.0"}`, "/api": `{"versions": ["v1"]}`}
	var groups []string
	for root, kinds := range map[string]string{
		"/api/v1": "Secret Service PersistentVolumeClaim", "/apis/apps/v1": "StatefulSet", "/apis/batch/v1": "Job", "/apis/policy/v1": "PodDisruptionBudget",
	} {
		_, version, _ := strings.Cut(root[1:], "/")
		var resources []string
		for kind := range strings.FieldsSeq(kinds) {
			resources = append(resources, fmt.Sprintf(`{"name": "%ss", "kind": %q, "namespaced": true, "verbs": ["get"]}`, strings.ToLower(kind), kind))
		}
		pages[root] = fmt.Sprintf(`{"groupVersion": %q, "resources": [%s]}`, version, strings.Join(resources, ","))
		if version != "v1" {
			groups = append(groups, fmt.Sprintf(`{"name": %q, "versions": [{"groupVersion": %q, "version": "v1"}]}`, path.Dir(version), version))
		}
		for name, text := range objects {
			pages[path.Join(root, "namespaces", namespace, name)] = fmt.Sprintf(`{"apiVersion": %q, %s`, version, text[1:])
		}
	}
	pages["/apis"] = `{"groups": [` + strings.Join(groups, ",") + `]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, exists := pages[r.URL.Path]; exists {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return []string{"--dry-run=server", "--disable-openapi-validation", "--take-ownership", "--kube-apiserver", server.URL}
}
