package netpoll

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/platform/records"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A valve keeps what is written to it once it is shut.
type valve struct {
	net.Conn
	shut bool
	kept []byte
}

func (v *valve) Write(p []byte) (int, error) {
	if !v.shut {
		return v.Conn.Write(p)
	}
	v.kept = append(v.kept, p...)
	return len(p), nil
}

// A link is a TLS connection that has shaken hands. What the client writes stays in the valve until pass.
type link struct {
	*testing.T
	client, server *tls.Conn
	valve          *valve
	keyLog         bytes.Buffer
	conn           Conn // the server's end, after adopt
	poller         *Poller
}

func newLink(t *testing.T, version uint16) *link {
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = dialled.Close() })
	accepted, err := listener.Accept()
	must(t, err)

	l := &link{T: t, valve: &valve{Conn: dialled}, poller: newPoller(t)}
	l.client = tls.Client(l.valve, &tls.Config{InsecureSkipVerify: true, MaxVersion: version, KeyLogWriter: &l.keyLog})
	l.server = tls.Server(records.Transport(accepted), &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}})
	shaken := make(chan error)
	go func() { shaken <- l.client.Handshake() }()
	must(t, errors.Join(l.server.Handshake(), <-shaken))
	l.valve.shut = true
	return l
}

func eachVersion(t *testing.T, test func(*link)) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) { test(newLink(t, version)) })
	}
}

func (l *link) adopt() (unread []byte) {
	var err error
	l.conn, unread, err = Adopt(l.server)
	must(l.T, errors.Join(err, l.poller.Watch(l.conn.Socket, 0, Readable)))
	l.Cleanup(func() { l.conn.Close() })
	return unread
}

func (l *link) write(text []byte) {
	_, err := l.client.Write(text)
	must(l.T, err)
}

// pass lets so many bytes through the valve, or all that it has.
func (l *link) pass(n int) {
	n = min(n, len(l.valve.kept))
	_, err := l.valve.Conn.Write(l.valve.kept[:n])
	must(l.T, err)
	l.valve.kept = l.valve.kept[n:]
}

// read reads as a loop does: only after an event, and with the least room.
func (l *link) read() ([]byte, error) {
	for start := time.Now(); len(l.poller.Wait(time.Second)) == 0; {
		if time.Since(start) > time.Minute {
			l.Fatal("the socket has no event")
		}
	}
	room := make([]byte, l.conn.Room(LeastRoom))
	n, err := l.conn.Read(room)
	return room[:n], err
}

// expect reads on from got, until it has as much as want.
func (l *link) expect(got, want []byte) {
	for len(got) < len(want) {
		more, err := l.read()
		must(l.T, err)
		got = append(got, more...)
	}
	if !bytes.Equal(got, want) {
		l.Fatalf("the %d bytes that came differ from the %d that were sent", len(got), len(want))
	}
}

func noise(size int) []byte {
	p := make([]byte, size)
	_, _ = rand.Read(p)
	return p
}

func TestRecordsMayBeSplitAnywhere(t *testing.T) {
	eachVersion(t, func(l *link) {
		l.adopt()
		for _, step := range []int{1, 2, 3, 7, 100, 2047, 16000, 40000} {
			var got, want []byte
			for _, size := range []int{1, min(200*step, 50000), 30} {
				want = append(want, noise(size)...)
				l.write(want[len(want)-size:])
			}
			for len(l.valve.kept) > 0 {
				l.pass(step)
				more, err := l.read()
				must(l.T, err)
				got = append(got, more...)
			}
			l.expect(got, want)
		}
	})
}

func TestWhatTLSHasReadAheadIsNotLost(t *testing.T) {
	eachVersion(t, func(l *link) {
		text := noise(3000)
		l.write(text[:10])
		l.write(text[10:20])
		l.write(text[20:])
		l.pass(200)
		_, err := l.server.Read(make([]byte, 1))
		must(l.T, err)
		unread := l.adopt()
		l.pass(len(l.valve.kept))
		l.expect(unread, text[1:])
	})
}

func TestAnEndThatComesWithTheLastInputIsAnEvent(t *testing.T) {
	eachVersion(t, func(l *link) {
		l.adopt()
		l.write([]byte("last"))
		must(l.T, errors.Join(l.client.CloseWrite(), l.valve.SetDeadline(time.Time{})))
		l.pass(len(l.valve.kept))
		l.expect(nil, []byte("last"))
		if _, err := l.read(); !errors.Is(err, io.EOF) {
			l.Fatalf("the next read gives %v", err)
		}
		l.reply("still heard")
	})
}

func (l *link) reply(text string) {
	_, err := l.conn.Write([]byte(text))
	must(l.T, err)
	got := make([]byte, len(text))
	if _, err := io.ReadFull(l.client, got); err != nil || string(got) != text {
		l.Fatalf("the client has read %q and %v, want %q", got, err, text)
	}
}

func TestAForgedRecordEndsTheConnection(t *testing.T) {
	eachVersion(t, func(l *link) {
		l.adopt()
		l.write([]byte("true"))
		l.valve.kept[len(l.valve.kept)-1]++
		l.pass(len(l.valve.kept))
		if got, err := l.read(); len(got) > 0 || err == nil || errors.Is(err, io.EOF) {
			l.Fatalf("read %q and %v", got, err)
		}
	})
}

func TestOutputStaysWholeThroughAFullSocketAndAGoroutine(t *testing.T) {
	eachVersion(t, func(l *link) {
		l.adopt()
		text, sent := noise(32<<20), 0
		for ops := []Op{{Conn: l.conn, N: 1}}; ops[0].N > 0; sent += ops[0].N {
			ops[0].Buf = text[sent:]
			l.poller.Write(ops)
			must(l.T, ops[0].Err)
		}
		shared, rest, err := l.conn.Share(text[sent:])
		must(l.T, err)
		written := make(chan error)
		go func() {
			_, err := shared.Write(rest)
			written <- errors.Join(err, shared.Close())
		}()

		l.write([]byte("read meanwhile"))
		l.pass(len(l.valve.kept))
		l.expect(nil, []byte("read meanwhile"))
		got := make([]byte, len(text))
		_, err = io.ReadFull(l.client, got)
		must(l.T, errors.Join(err, <-written))
		l.expect(got, text)
		l.reply("the loop's again")
	})
}

func TestAfterAGoroutineHasFailedTheNextCannotWrite(t *testing.T) {
	eachVersion(t, func(l *link) {
		l.adopt()
		first, _, err := l.conn.Share(nil)
		must(l.T, err)
		must(l.T, first.Close())
		if _, err := first.Write([]byte("lost")); err == nil {
			l.Fatal("a closed connection has taken a write")
		}
		second, _, err := l.conn.Share(nil)
		must(l.T, err)
		defer second.Close()
		if n, err := second.Write([]byte("after the gap")); n != 0 || err == nil {
			l.Fatalf("%d bytes count as written, with the error %v", n, err)
		}
	})
}

// A rekeyer writes the client's records of TLS 1.3 by hand, since crypto/tls never asks for a key update.
type rekeyer struct {
	*link
	secret []byte
}

func newRekeyer(t *testing.T) *rekeyer {
	l := newLink(t, tls.VersionTLS13)
	if l.client.ConnectionState().CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
		t.Skip("this processor prefers another cipher")
	}
	l.adopt()
	secret, err := hex.DecodeString(regexp.MustCompile(`CLIENT_TRAFFIC_SECRET_0 \w+ (\w+)`).FindStringSubmatch(l.keyLog.String())[1])
	must(t, err)
	return &rekeyer{l, secret}
}

func (r *rekeyer) derive(label string, size byte) []byte {
	label = "tls13 " + label
	out, err := hkdf.Expand(sha256.New, r.secret, string([]byte{0, size, byte(len(label))})+label+"\x00", int(size))
	must(r.T, err)
	return out
}

func (r *rekeyer) seal(sequence byte, textAndType string) {
	block, err := aes.NewCipher(r.derive("key", 16))
	must(r.T, err)
	gcm, err := cipher.NewGCM(block)
	must(r.T, err)
	nonce := r.derive("iv", 12)
	nonce[11] ^= sequence
	header := []byte{23, 3, 3, 0, byte(len(textAndType) + gcm.Overhead())}
	r.valve.kept = slices.Concat(r.valve.kept, header, gcm.Seal(nil, nonce, []byte(textAndType), header))
}

// sendAndUpdate sends a byte, and then asks for a key update in two records.
func (r *rekeyer) sendAndUpdate() {
	r.seal(0, "x\x17")
	r.seal(1, "\x18\x00\x16")
	r.seal(2, "\x00\x01\x01\x16")
	r.secret = r.derive("traffic upd", 32)
	r.pass(len(r.valve.kept))
}

func TestKeysAreUpdatedButAnswersDoNotPileUp(t *testing.T) {
	r := newRekeyer(t)
	for range 3 {
		r.sendAndUpdate()
		r.expect(nil, []byte("x"))
		r.reply("under the next key")
	}
	for range 10000 {
		r.sendAndUpdate()
		if _, err := r.read(); err != nil {
			if want := "too many TLS key updates wait for an answer"; err.Error() != want {
				t.Fatalf("got %q, want %q", err, want)
			}
			return
		}
	}
	t.Fatal("the answers have no limit")
}
