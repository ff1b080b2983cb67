package replication

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// markSize is the length of the random text that ends a snapshot of unknown size.
const markSize = 40

// A Client speaks a replica's side of Redis's replication protocol, over a connection that the caller owns:
//
//	REPLCONF ...        what the replica understands       +OK
//	PSYNC id offset     the first byte that it lacks       +CONTINUE id, or +FULLRESYNC id offset
//	                    after FULLRESYNC, a snapshot       $size, or $EOF:mark
//	REPLCONF ACK n      how much it has, again and again   the log, without end
//
// One goroutine may read while another writes.
type Client struct {
	in  *bufio.Reader
	out io.Writer
}

// NewClient returns a Client. It takes from in only the answers and the snapshot, so the log can be read from there.
func NewClient(in *bufio.Reader, out io.Writer) *Client { return &Client{in: in, out: out} }

// Send writes a command.
func (c *Client) Send(words ...string) error {
	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	_, err := c.out.Write(command)
	return err
}

// Ask sends a command and returns its status reply.
func (c *Client) Ask(words ...string) (string, error) {
	if err := c.Send(words...); err != nil {
		return "", err
	}
	return c.line('+')
}

// line returns the next line, which must be of the given kind. Empty ones only keep the connection alive.
func (c *Client) line(kind byte) (string, error) {
	for {
		raw, err := c.in.ReadSlice('\n')
		if err != nil {
			return "", err
		}
		if text := strings.TrimRight(string(raw), "\r\n"); text != "" {
			if text[0] != kind {
				return "", fmt.Errorf("the peer answered %.200q", text)
			}
			return text[1:], nil
		}
	}
}

// A Handshake is what a replica says about itself before PSYNC.
type Handshake struct {
	// Node is set by a slotkv node. It announces Port, and a slotkv primary answers it with a whole Stamp.
	Node bool
	Port int
	// SnapshotOnly asks for no log after the snapshot. A slotkv node answers with a whole Stamp.
	SnapshotOnly bool
	// AnyType claims Valkey 9's version. Without that, a Valkey that has a value which Redis 7.2 lacks ends the
	// connection and gives no reason; with it, the value comes and the loader's error names its key.
	AnyType bool
}

// PSYNC makes the handshake, and asks for the log that follows own. The zero Stamp asks for everything.
// If full, a snapshot comes first, which stands at next. Otherwise the log goes on from own.Offset, and
// only next.History has a meaning.
func (c *Client) PSYNC(handshake Handshake, own Stamp) (next Stamp, full bool, err error) {
	if err := c.handshake(handshake); err != nil {
		return Stamp{}, false, err
	}
	request := []string{"PSYNC", "?", "-1"}
	if id, _ := own.At(own.Offset); id != "" {
		request = []string{"PSYNC", id, strconv.FormatInt(int64(own.Offset+1), 10)}
	}
	answer, err := c.Ask(request...)
	if err != nil {
		return Stamp{}, false, err
	}
	return parseAnswer(answer, own)
}

func (c *Client) handshake(h Handshake) error {
	request := []string{"REPLCONF", "capa", "eof", "capa", "psync2"}
	if h.Node {
		request = []string{"REPLCONF", "listening-port", strconv.Itoa(h.Port), "capa", "eof", "capa", "psync2", "capa", "slotkv"}
	}
	if h.SnapshotOnly {
		request = append(request, "capa", "slotkv", "rdb-only", "1")
	}
	if _, err := c.Ask(request...); err != nil {
		return err
	}
	if h.AnyType {
		_, _ = c.Ask("REPLCONF", "version", "9.0.0") // Servers other than Valkey refuse it.
	}
	return nil
}

// A BadAnswer is a status reply to PSYNC that neither resumes the log nor announces a snapshot.
type BadAnswer string

func (a BadAnswer) Error() string {
	return fmt.Sprintf("the primary answered PSYNC with %.200q", string(a))
}

// parseAnswer reads "CONTINUE id" or "FULLRESYNC id offset", to which slotkv adds a whole stamp.
func parseAnswer(answer string, own Stamp) (next Stamp, full bool, err error) {
	redis, stamp, native := strings.Cut(answer, " id=")
	words := strings.Fields(redis)
	full = len(words) == 3 && words[0] == "FULLRESYNC"
	resumes := len(words) == 2 && words[0] == "CONTINUE" && own.ID != ""
	switch {
	case !full && !resumes || !IsID(words[1]):
		err = BadAnswer(answer)
	case native:
		next, err = ParseStamp("id=" + stamp)
	case full:
		next, err = ParseStamp(fmt.Sprintf("id=%s epoch=0 prev=- prev-epoch=0 fork=0 offset=%s db=0", words[1], words[2]))
	case words[1] == own.ID:
		next = own
	default:
		next.History = own.Branch(0, own.Offset)
		next.ID = words[1]
	}
	return next, full, err
}

// Snapshot returns the snapshot that comes next, in either of Redis's two framings.
func (c *Client) Snapshot() (io.Reader, error) {
	header, err := c.line('$')
	if err != nil {
		return nil, err
	}
	if mark, ok := strings.CutPrefix(header, "EOF:"); ok && len(mark) == markSize {
		return &markedReader{in: c.in, mark: []byte(mark)}, nil
	}
	size, err := strconv.ParseInt(header, 10, 64)
	return io.LimitReader(c.in, size), err
}

// A markedReader ends where its mark comes.
type markedReader struct {
	in    *bufio.Reader
	mark  []byte
	ended bool
}

func (r *markedReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	_, err := r.in.Peek(markSize)
	if errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	}
	if err != nil {
		return 0, err
	}
	window, _ := r.in.Peek(min(r.in.Buffered(), len(p)+markSize))
	size := bytes.Index(window, r.mark)
	if size == 0 {
		r.ended = true
		_, _ = r.in.Discard(markSize)
		return 0, io.EOF
	}
	if size < 0 { // The window's last bytes may be the start of the mark.
		size = len(window) - markSize + 1
	}
	return r.in.Discard(copy(p, window[:size]))
}

// An Ack is the REPLCONF ACK by which a replica says how much of the log it has.
type Ack struct {
	Applied Offset
	// Persisted is how much is on its disk: synced to the AOF if Logs is set, and otherwise saved in a snapshot.
	Persisted Offset
	Logs      bool
}

// NewAck returns the Ack of a replica whose log ends at end. If it logs, its AOF is synced up to synced, and with
// syncsEach it owns to no more than that. Otherwise its last snapshot is at saved.
func NewAck(end, synced, saved Offset, logs, syncsEach bool) Ack {
	if !logs {
		return Ack{Applied: end, Persisted: saved}
	}
	if syncsEach {
		end = min(end, synced)
	}
	return Ack{Applied: end, Persisted: synced, Logs: true}
}

// Append adds the command to buf. It allocates only if buf must grow.
func (a Ack) Append(buf []byte) []byte {
	const command = "$8\r\nREPLCONF\r\n$3\r\nACK\r\n"
	if !a.Logs && a.Persisted <= 0 {
		buf = append(buf, "*3\r\n"+command...)
		return appendOffset(buf, a.Applied)
	}
	buf = append(buf, "*5\r\n"+command...)
	buf = appendOffset(buf, a.Applied)
	if a.Logs {
		buf = append(buf, "$4\r\nFACK\r\n"...)
	} else {
		buf = append(buf, "$5\r\nSAVED\r\n"...)
	}
	return appendOffset(buf, a.Persisted)
}

func appendOffset(buf []byte, offset Offset) []byte {
	var room [20]byte
	digits := strconv.AppendInt(room[:0], int64(offset), 10)
	buf = append(buf, '$')
	buf = strconv.AppendInt(buf, int64(len(digits)), 10)
	buf = append(buf, "\r\n"...)
	buf = append(buf, digits...)
	return append(buf, "\r\n"...)
}
