package arena

import "testing"

func TestAnArenaOfAnySizeRefusesDataBeforeItRunsOut(t *testing.T) {
	for size := mostReserved; size >= leastReserved; size /= 2 {
		a, err := reserve(size)
		if err != nil {
			t.Fatal(err)
		}
		h := a.Heap(0)
		blocks := []Ref{h.Alloc(100)}
		for !a.Exhausted() {
			blocks = append(blocks, h.AllocZeroed(1<<30))
		}
		if len(blocks) < 16 || a.Full() {
			t.Errorf("%d GiB: exhausted after %d blocks; full: %v", size>>30, len(blocks), a.Full())
		}
		for next := h.AllocZeroed(1 << 30); ; next = h.AllocZeroed(1 << 30) {
			if a.Full() {
				h.Free(next)
				break
			}
			blocks = append(blocks, next)
		}
		for a.large.trim(0) {
		}
		blocks = append(blocks, h.AllocZeroed(1<<wholeOrder), h.AllocZeroed(1<<wholeOrder)) // the most that one command takes
		for _, r := range blocks {
			h.Edit(r, 0, 1)[0] = 1
			h.Free(r)
		}
		if a.Used() != 0 || a.Close() != nil {
			t.Errorf("%d GiB: %d bytes are still used", size>>30, a.Used())
		}
	}
}
