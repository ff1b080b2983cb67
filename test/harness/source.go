package harness

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// Log encodes commands that are split at spaces, as an AOF holds them.
func Log(commands ...string) []byte {
	var out resp.Writer
	for _, command := range commands {
		out.Strings(strings.Fields(command)...)
	}
	return out.Buf
}

// ForeignSnapshot returns an RDB file without a checksum, in which each of some short keys holds a value of the
// module ReJSON-RL. The string "plain" follows them.
func ForeignSnapshot(moduleKeys ...string) []byte {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	var module uint64
	for _, letter := range "ReJSON-RL" {
		module = module<<6 | uint64(strings.IndexRune(alphabet, letter))
	}
	file := []byte("REDIS0009")
	for _, key := range moduleKeys {
		file = append(append(file, 7, byte(len(key))), key...)
		file = binary.BigEndian.AppendUint64(append(file, 0x81), module<<10)
		file = append(file, "\x05\x02{}\x00"...)
	}
	return append(file, "\x00\x05plain\x01v\xff\x00\x00\x00\x00\x00\x00\x00\x00"...)
}

// A Source plays a server that is not at hand. It gives every replica the same snapshot and log.
type Source struct {
	Port  int
	Syncs atomic.Int64 // full ones so far
	// Answers has the replies to further commands, by their words in lower case. It must be set before anyone connects.
	Answers map[string]string

	snapshot, log []byte
}

// NewSource starts a Source, which lasts until the test ends.
func NewSource(t testing.TB, snapshot, log []byte) *Source {
	s := &Source{Port: Port(t), snapshot: snapshot, log: log}
	listener, err := net.Listen("tcp", s.Addr())
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn)
		}
	}()
	return s
}

// Addr returns the source's host and port.
func (s *Source) Addr() string { return addr(s.Port) }

func (s *Source) serve(conn net.Conn) {
	defer conn.Close()
	in, out := resp.NewStream(conn, 1<<20), bufio.NewWriter(conn)
	for out.Flush() == nil {
		args, _, err := in.Next()
		if err != nil {
			return
		}
		request := string(bytes.ToLower(bytes.Join(args, []byte(" "))))
		switch name, _, _ := strings.Cut(request, " "); {
		case s.Answers[request] != "":
			fmt.Fprint(out, s.Answers[request])
		case name == "replconf":
			fmt.Fprint(out, "+OK\r\n")
		case name == "info":
			info := fmt.Sprintf("# Replication\r\nmaster_repl_offset:%d\r\n", len(s.log))
			fmt.Fprintf(out, "$%d\r\n%s\r\n", len(info), info)
		case name == "psync":
			s.Syncs.Add(1)
			fmt.Fprintf(conn, "+FULLRESYNC %s 0\r\n$%d\r\n%s%s", strings.Repeat("a", 40), len(s.snapshot), s.snapshot, s.log)
			_, _ = io.Copy(io.Discard, conn) // acknowledgements
			return
		default:
			fmt.Fprint(out, "-ERR unknown command\r\n")
		}
	}
}

// WithAddresses returns a command line that runs a program with only so many GiB of virtual addresses.
func WithAddresses(gib int, command ...string) []string {
	return append([]string{"sh", "-c", fmt.Sprintf(`ulimit -v %d && exec "$@"`, gib<<20), "sh"}, command...)
}
