package cluster_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestASecureClusterFailsOverMovesSlotsAndIsBackedUp(t *testing.T) {
	t.Parallel()
	security := harness.NewSecurity(t)
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1, Security: security, Options: []string{"--slowlog-log-slower-than", "0"}})
	harness.Fill(t, c.Client(), "k", 300)
	want := c.Contents()
	load := harness.StartLoad(t, c.Client())
	primary, replicas := c.Shard("")
	primary.Kill()
	awaitPrimary(t, replicas[0])
	primary.Wipe()
	primary.Start()
	c.Settle()
	c.Ctl("move --slots 0-2999 --to 2 --yes")
	load.Finish()
	holdsAll(t, c, want)

	backup := filepath.Join(t.TempDir(), "backup")
	c.Ctl("backup %s", backup)
	primaries, _ := c.Settle()
	for _, p := range primaries {
		p.Expect("FLUSHALL", "OK")
	}
	c.Ctl("import %s", backup)
	holdsAll(t, c, want)

	for _, p := range slices.Concat(c.Nodes, c.Sentinels) {
		shown := p.Log() + p.Do("INFO everything") + p.Do("SLOWLOG GET -1")
		if strings.Contains(shown, security.Password) || strings.Contains(shown+p.Do("CONFIG GET *"), security.Secret) {
			t.Errorf("%s shows a secret", p.Addr())
		}
	}
}

func TestThoseWithoutTheSecretAreToldSo(t *testing.T) {
	t.Setenv("SLOTKV_CLUSTER_SECRET", "the right one")
	sentinel := harness.NewProcess(t, harness.Program("slotkv-node"), "sentinel", "--bind", "127.0.0.1", "--sentinels", "1").Start()
	for secret, complaint := range map[string]string{"": "has not proved", "another": "cluster-secret differs"} {
		node := harness.Node(t, "--join", sentinel.Addr(), "--cluster-secret", secret)
		harness.Await(t, "both have logged it", func() bool {
			return strings.Contains(node.Log(), complaint) && strings.Contains(sentinel.Log(), complaint)
		})
		out, err := exec.Command(harness.Program("clusterctl"), "--addr", sentinel.Addr(), "status", "--cluster-secret="+secret).CombinedOutput()
		if err == nil || !strings.Contains(string(out), complaint) {
			t.Errorf("clusterctl with the secret %q: %v: %s", secret, err, out)
		}
	}
	harness.Node(t, "--join", sentinel.Addr())
	out, err := exec.Command(harness.Program("clusterctl"), "--addr", sentinel.Addr(), "create", "--shards", "1", "--replicas", "0").CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
