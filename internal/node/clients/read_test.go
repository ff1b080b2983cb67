package clients

import (
	"bytes"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
)

func TestARequestOfManyLargeArgumentsIsCopiedLittle(t *testing.T) {
	var request resp.Writer
	argument := bytes.Repeat([]byte("x"), 5<<18)
	request.Array(40)
	for range 40 {
		request.Bulk(argument)
	}
	var c Client
	copied := 0
	for len(c.stash) < len(request.Buf) {
		had := cap(c.stash)
		c.growStash(stashRead)
		if cap(c.stash) != had {
			copied += len(c.stash)
		}
		rest := request.Buf[len(c.stash):]
		c.stash = append(c.stash, rest[:min(len(rest), stashRead)]...)
	}
	if copied > 6*len(request.Buf) {
		t.Errorf("%d bytes were copied for a request of %d", copied, len(request.Buf))
	}
}
