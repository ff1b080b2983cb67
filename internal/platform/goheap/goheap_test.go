package goheap

import "testing"

func TestABlockThatTheSystemRefusesIsAnError(t *testing.T) {
	if small, huge := CanGrow(0, 1<<20), CanGrow(0, 1<<60); small != nil || huge == nil {
		t.Errorf("got %v and %v", small, huge)
	}
}
