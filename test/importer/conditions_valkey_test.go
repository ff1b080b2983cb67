//go:build valkey

package importer_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestValkeyConditionalWritesAreImported(t *testing.T) {
	t.Parallel()
	source, to := valkey(t), newCluster(t, 2)
	source.Expect("MSET lock a gone b", "OK")
	finish := follow(t, to, source.Addr())
	source.Expect("SET lock pxat IFEQ a EX 100000", "OK")
	source.Expect("SET lock c IFEQ pxat KEEPTTL", "OK")
	source.Expect("DELIFEQ gone b", "1")
	source.Expect("MSETEX 3 a 1 b 2 c 3 NX EX 100000", "1")
	source.Expect("MSETEX 2 a 4 b 5 XX KEEPTTL", "1")
	finish()
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}
