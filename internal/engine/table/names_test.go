package table

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func TestNamesTakeLittleMoreThanTheirText(t *testing.T) {
	names, size := [][]byte{make([]byte, blockSize+1), {}}, blockSize+1
	for i := range 5000 {
		names = append(names, []byte(strings.Repeat("x", i*i%10_000)+strconv.Itoa(i)))
		size += len(names[len(names)-1])
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	set := BorrowNames(0)
	defer set.Return()
	for i, name := range names {
		if number, added := set.Add(name); number != i || !added {
			t.Fatalf("name %d got the number %d, added %v", i, number, added)
		}
	}
	runtime.ReadMemStats(&after)
	if took := int(after.TotalAlloc - before.TotalAlloc); took > size+size/4 {
		t.Errorf("%d bytes of names took %d", size, took)
	}
	for i, name := range names {
		if got := set.Find(name); got != i {
			t.Fatalf("name %d is found as %d", i, got)
		}
	}
}
