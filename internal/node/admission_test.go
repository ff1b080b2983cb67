package node

import "testing"

func TestMovedNamesAHostAsClientsSplitIt(t *testing.T) {
	for addr, want := range map[string]string{"[::1]:7001": "MOVED 5 ::1:7001", "10.0.0.1:7001": "MOVED 5 10.0.0.1:7001", ":0": "MOVED 5 :0"} {
		if got := errMoved(5, addr).Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
