package sentinel

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/topology"
)

func TestGuestsLeaveRoomForMembers(t *testing.T) {
	t.Parallel()
	p := guarded(t, "")
	silent := dial(t, "tcp", p.addr())
	for guest := 1; guest <= maxGuests+1; guest++ {
		conn := dial(t, "tcp", p.addr())
		_, _ = io.WriteString(conn, encode("PING"))
		if got, err := bufio.NewReader(conn).ReadString('\n'); (got == "+PONG\r\n") != (guest <= maxGuests) || strings.Contains(got, errTooMany) != (guest > maxGuests) {
			t.Fatalf("guest %d got %q, %v", guest, got, err)
		}
	}
	p.expect("secret", "", "sentinels", topology.CmdStatus)
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("a connection that says nothing stays: %v", err)
	}
}
