//go:build valkey

package importer_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestValkeyFieldsKeepTheirDeadlinesThroughALiveImport(t *testing.T) {
	t.Parallel()
	source, to := valkey(t), newCluster(t, 1)
	const big = 2500 // fields of 8 KiB, which travel in pieces
	for i := range big {
		harness.Must(t, source.Client.Do(t.Context(), "HSETEX", "big", "PXAT", 5e12+float64(i), "FIELDS", 1, i, strings.Repeat("v", 8<<10)).Err())
	}
	source.Expect("HSETEX small PXAT 5000000000000 FIELDS 1 a 1", "1")
	source.Expect("HSET small b 2", "1")
	finish := follow(t, to, source.Addr())
	node := to.Nodes[0]
	harness.Await(t, "the snapshot is copied", func() bool { return node.Do("HLEN big") == fmt.Sprint(big) && node.Do("HLEN small") == "2" })
	source.Do("HPEXPIREAT small 6000000000000 GT FIELDS 2 a b")
	source.Expect("HSETEX later EXAT 7000000000 FIELDS 1 a 1", "1")
	source.Expect("HINCRBY later a 1", "2")
	harness.Must(t, source.Client.Restore(t.Context(), "restored", 0, source.Client.Dump(t.Context(), "later").Val()).Err())
	harness.Await(t, "the log is copied", func() bool { return node.Do("EXISTS restored") == "1" })
	for _, key := range []string{"small", "later", "restored"} {
		if at := node.Client.HPExpireTime(t.Context(), key, "a").Val(); len(at) != 1 || at[0] < 1<<52 {
			t.Errorf("while the copy runs behind, a field of %s dies at %v", key, at)
		}
	}
	finish()
	for _, key := range []string{"small", "later", "restored", "big"} {
		fields := source.Client.HKeys(t.Context(), key).Val()
		got, want := node.Client.HPExpireTime(t.Context(), key, fields...).Val(), source.Client.HPExpireTime(t.Context(), key, fields...).Val()
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: %.200s, want %.200s", key, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestValkeyAndRedisTakeFieldsBackWithTheirDeadlines(t *testing.T) {
	t.Parallel()
	takesFieldsBack(t, valkey(t), "valkey")
	takesFieldsBack(t, harness.Redis(t), "redis")
}

func takesFieldsBack(t *testing.T, peer *harness.Process, dialect string) {
	node := harness.Node(t, "--rdb-dialect", dialect)
	node.Expect("HSETEX h PXAT 5000000000000 FIELDS 2 a 1 b 2", "1")
	node.Do("HPEXPIREAT h 6000000000000 FIELDS 1 b")
	node.Expect("HSET h c 3", "1")
	node.Expect("SAVE", "OK")
	restartFrom(t, peer, filepath.Join(node.Dir, "dump.rdb"))
	harness.Must(t, peer.Client.Restore(t.Context(), "restored", 0, node.Client.Dump(t.Context(), "h").Val()).Err())
	for _, key := range []string{"h", "restored"} {
		peer.Expect("HPEXPIRETIME "+key+" FIELDS 3 a b c", node.Do("HPEXPIRETIME h FIELDS 3 a b c"))
	}
}
