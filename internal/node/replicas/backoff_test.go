package replicas

import (
	"testing"
	"time"
)

func TestTheBackoffGrowsUntilALinkHasLasted(t *testing.T) {
	var b backoff
	for _, seconds := range []float64{2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600} {
		if got := b.next(time.Minute); got.Seconds() != seconds {
			t.Fatalf("got %s, want %v s", got, seconds)
		}
	}
	if got := b.next(time.Hour); got != firstBackoff {
		t.Errorf("after a good hour, got %s", got)
	}
}
