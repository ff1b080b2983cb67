package replicas

import (
	"testing"
	"time"
)

func TestTheBackoffGrowsUntilALinkHasLasted(t *testing.T) {
	var b backoff
	for _, want := range []time.Duration{2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600} {
		if got := b.next(time.Minute); got != want*time.Second {
			t.Fatalf("got %s, want %s", got, want*time.Second)
		}
	}
	if got := b.next(time.Hour); got != firstBackoff {
		t.Errorf("after a good hour, got %s", got)
	}
}
