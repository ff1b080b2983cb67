package goheap

import "testing"

func TestABlockThatTheSystemRefusesIsAnError(t *testing.T) {
	if small, huge := Fits(1<<20), Fits(1<<60); small != nil || huge == nil {
		t.Errorf("got %v and %v", small, huge)
	}
}
