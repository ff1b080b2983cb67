package peers

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/timed"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	writeSize     = 64 << 10 // that must go within one timeout
	pipelineDepth = 256      // requests whose answers fit any socket
)

// A Destination is any server that MIGRATE sends keys to.
type Destination struct {
	Addr    string
	DB      int64
	Login   []string      // the arguments of AUTH, if any
	Timeout time.Duration // how long it may be silent
	// Check gets this end's address once the server has answered, and may refuse to go on.
	Check func(local net.Addr) error
}

// Deliver runs requests whose answers are one line, and returns the Refusal or nil of each that was answered.
// The server gets none of the node's own secrets, though its certificate if it dials with TLS.
func (d Destination) Deliver(ctx context.Context, requests [][][]byte) (answers []error, err error) {
	dialing, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	raw, err := trust.Credentials{Certs: credentialsOf(ctx).Certs}.Dial(dialing, "tcp", d.Addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	conn := timed.Wrap(ctx, raw, d.Timeout)
	defer conn.Close()

	var out resp.Writer
	opening := 1
	if len(d.Login) > 0 {
		out.Strings(append([]string{"AUTH"}, d.Login...)...)
		opening++
	}
	out.Strings("SELECT", strconv.FormatInt(d.DB, 10))
	opened, err := exchange(conn, out.Buf, opening)
	if err = cmp.Or(cmp.Or(opened...), err); err != nil { // or the keys would land in another database
		return nil, err
	}
	if err := d.Check(conn.LocalAddr()); err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(requests, pipelineDepth) {
		out.Rewind(0)
		for _, request := range batch {
			out.Bulks(request...)
		}
		got, err := exchange(conn, out.Buf, len(batch))
		answers = append(answers, got...)
		if err != nil {
			return answers, err
		}
	}
	return answers, nil
}

func exchange(conn *timed.Conn, requests []byte, count int) (answers []error, err error) {
	for piece := range slices.Chunk(requests, writeSize) {
		if _, err := conn.Write(piece); err != nil {
			return nil, err
		}
	}
	for range count {
		line, err := conn.Reader().ReadSlice('\n')
		switch {
		case err != nil:
			return answers, err
		case string(line) == "+OK\r\n", string(line) == ":0\r\n", string(line) == ":1\r\n":
			answers = append(answers, nil)
		case line[0] == '-':
			answers = append(answers, Refusal(bytes.TrimSpace(line[1:])))
		default: // Later lines could not be matched with their requests.
			return answers, Refusal("its answer is not one to RESTORE")
		}
	}
	return answers, nil
}
