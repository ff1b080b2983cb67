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
	for len(c.queryBuf) < len(request.Buf) {
		had := cap(c.queryBuf)
		c.growQueryBuf(queryBufRead)
		if cap(c.queryBuf) != had {
			copied += len(c.queryBuf)
		}
		rest := request.Buf[len(c.queryBuf):]
		c.queryBuf = append(c.queryBuf, rest[:min(len(rest), queryBufRead)]...)
	}
	if copied > 6*len(request.Buf) {
		t.Errorf("%d bytes were copied for a request of %d", copied, len(request.Buf))
	}
}
