//go:build valkey

package commands_test

import (
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/resptest"
)

func TestValkeyAndWeRestoreEachOthersPayloads(t *testing.T) {
	source, from := withEveryValue(t, 1000)
	from.Want("DEL bloom cuckoo", "(integer) 2")
	valkey := resptest.StartValkey(t, "--sanitize-dump-payload", "yes").Dial(t)
	target := enginetest.Standalone(t)
	for _, key := range from.Do("KEYS", "*").Items {
		there := valkey.Do("RESTORE", key.Text, "0", from.Do("DUMP", key.Text).Text)
		back := target.Client().Do("RESTORE", key.Text, "0", valkey.Do("DUMP", key.Text).Text)
		if there.Text != "OK" || back.Text != "OK" {
			t.Errorf("%s: Valkey answered %v, and we %v", key.Text, there, back)
		}
	}
	if diff := target.Data(slots.Full()).Diff(source.Data(slots.Full()), 0); diff != "" {
		t.Error(diff)
	}
}
