// Package memory_test measures a node's memory, hit rates and pauses, beside Valkey's if valkey-server
// is on the PATH. It holds only benchmarks, which use the program that `make build` writes:
//
//	go test ./test/memory -bench . -benchtime 1x
package memory_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/test/harness"
	"github.com/slotkv/slotkv/test/resptest"
)

const mib = 1 << 20

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

// onBoth measures slotkv and then Valkey, each started with the given options.
func onBoth(b *testing.B, measure func(*testing.B, *harness.Process), options ...string) {
	for _, server := range [][2]string{{"slotkv", "../../bin/slotkv-node"}, {"valkey", "valkey-server"}} {
		b.Run(server[0], func(b *testing.B) {
			program, err := exec.LookPath(server[1])
			if err != nil {
				b.Skip(err)
			}
			measure(b, harness.NewProcess(b, append([]string{program, "--bind", "127.0.0.1", "--save", ""}, options...)...).Start().Ready())
			b.ReportMetric(0, "ns/op")
		})
	}
}

func number(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	harness.Must(b, err)
	return n
}

// resident returns a function that reads a figure of the process from Linux, in MiB: VmRSS, or its peak VmHWM.
func resident(b *testing.B, p *harness.Process) func(field string) float64 {
	path := "/proc/" + p.Info("process_id") + "/status"
	return func(field string) float64 {
		status, err := os.Open(path)
		harness.Must(b, err)
		defer status.Close()
		var kib float64
		for lines := bufio.NewScanner(status); lines.Scan() && kib == 0; {
			_, _ = fmt.Sscanf(lines.Text(), field+": %f", &kib) // all lines but one differ
		}
		return kib / 1024
	}
}

// A pipe sends commands in batches.
type pipe struct {
	b      *testing.B
	conn   net.Conn
	in     *bufio.Reader
	out    resp.Writer
	queued int
}

func connect(b *testing.B, p *harness.Process) *pipe {
	conn, err := net.Dial("tcp", p.Addr())
	harness.Must(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return &pipe{b: b, conn: conn, in: bufio.NewReaderSize(conn, 64)}
}

func (p *pipe) add(args ...string) {
	p.out.Strings(args...)
	p.queued++
}

// load is add for commands whose replies do not matter.
func (p *pipe) load(args ...string) {
	p.add(args...)
	if len(p.out.Buf) > mib/4 {
		p.flush()
	}
}

func (p *pipe) send() {
	_, err := p.conn.Write(p.out.Buf)
	harness.Must(p.b, err)
	p.out.Rewind(0)
}

func (p *pipe) flush() (replies []resptest.Reply) {
	p.send()
	if p.queued > 1 {
		p.in = bufio.NewReaderSize(p.in, 64<<10)
	}
	for ; p.queued > 0; p.queued-- {
		reply, err := resptest.Read(p.in)
		harness.Must(p.b, err)
		if reply.Kind == '-' {
			p.b.Fatal(reply)
		}
		replies = append(replies, reply)
	}
	return replies
}

func key(n int) string { return fmt.Sprintf("key:%012d", n) }
