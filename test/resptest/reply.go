// Package resptest is the client's side of the protocol for tests: it reads and prints replies, and
// starts a real Valkey to compare with.
package resptest

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A Reply is one value of RESP2 or RESP3.
type Reply struct {
	Kind  byte // its first byte on the wire
	Null  bool
	Text  string
	Items []Reply // a map's names and values alternate
}

// Read reads one reply.
func Read(r *bufio.Reader) (Reply, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	if len(line) < 3 || !strings.HasSuffix(line, "\r\n") || !strings.ContainsAny(line[:1], "+-:,#(_$=*~>%") {
		return Reply{}, fmt.Errorf("malformed reply %q", line)
	}
	reply, text := Reply{Kind: line[0], Null: line[0] == '_'}, line[1:len(line)-2]
	if strings.IndexByte("$=*~>%", reply.Kind) < 0 {
		reply.Text = text
		return reply, nil
	}
	n, err := strconv.Atoi(text)
	switch {
	case err != nil:
	case n < 0:
		reply.Null = true
	case reply.Kind == '$' || reply.Kind == '=':
		body := make([]byte, n+2)
		_, err = io.ReadFull(r, body)
		reply.Text = string(body[:n])
	default:
		if reply.Kind == '%' {
			n *= 2
		}
		reply.Items = make([]Reply, n)
		for i := 0; i < n && err == nil; i++ {
			reply.Items[i], err = Read(r)
		}
	}
	return reply, err
}

// ReadAll reads the replies in buf, which must end with the last.
func ReadAll(buf []byte) (replies []Reply, err error) {
	source := strings.NewReader(string(buf))
	for r := bufio.NewReaderSize(source, len(buf)); source.Len()+r.Buffered() > 0; {
		reply, err := Read(r)
		if err != nil {
			return nil, fmt.Errorf("reading %.200q: %w", buf, err)
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

var labels = map[byte]string{
	'-': "(error) ", ':': "(integer) ", ',': "(double) ", '#': "(boolean) ", '(': "(big number) ",
	'=': "(verbatim) ", '~': "(set) ", '>': "(push) ", '%': "(map) ",
}

// String prints a reply on one line. Replies that differ on the wire print differently.
func (r Reply) String() string {
	switch {
	case r.Kind == '_':
		return "(null)"
	case r.Null && r.Kind == '*':
		return "(nil array)"
	case r.Null:
		return "(nil)"
	case r.Kind == '$' || r.Kind == '=':
		return labels[r.Kind] + strconv.Quote(r.Text)
	case r.Items == nil:
		return labels[r.Kind] + r.Text
	}
	items := make([]string, len(r.Items))
	for i, item := range r.Items {
		items[i] = item.String()
	}
	return labels[r.Kind] + "[" + strings.Join(items, ", ") + "]"
}
