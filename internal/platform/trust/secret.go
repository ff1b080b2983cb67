// Package trust is how the processes of a cluster know each other: by a secret that they prove
// without sending it, and by TLS. See docs/security.md.
package trust

import (
	"bufio"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// CmdProve is sent twice, to a node or a sentinel. The caller proves first, so that a stranger who
// connects gets nothing from which to guess the secret.
//
//	SLOTKV.PROVE                                    +challenge
//	SLOTKV.PROVE nonce mac(caller challenge nonce)  +mac(callee challenge nonce)
const CmdProve = "slotkv.prove"

const (
	// MaxSecret bounds a secret or password, so that it fits a request from a connection that has yet to authenticate.
	MaxSecret = resp.MaxUnauthenticatedBulk

	byCaller, byCallee = "slotkv caller 1", "slotkv callee 1"

	// HMAC replaces a long key with its SHA-256, which ACL LIST shows of a password. keyPrefix makes the two differ.
	keyPrefix = "slotkv secret "
)

// A Mismatch says that two processes do not trust each other. Trying again will not help.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

// The replies to those who have not proved the secret.
const (
	ErrUnproven    Mismatch = "NOAUTH this needs the cluster-secret, which the caller has not proved"
	errWrongSecret Mismatch = "WRONGPASS the caller's cluster-secret differs from this server's"
	errNoSecret    Mismatch = "ERR the caller has a cluster-secret, and this server has none"
	errOutOfTurn   Mismatch = "ERR ask for a challenge, and then send a nonce and a proof"
)

// A Secret is what all processes of a cluster share. Empty is none.
type Secret string

// String keeps the secret out of whatever is printed.
func (Secret) String() string { return "(redacted)" }

func (s Secret) mac(parts ...string) []byte {
	h := hmac.New(sha256.New, []byte(keyPrefix+s))
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return h.Sum(nil)
}

func (s Secret) proof(by, challenge, nonce string) string {
	return hex.EncodeToString(s.mac(by, challenge, nonce))
}

// GossipKey returns the key for memberlist. Even that of no secret has it drop stray bytes, and other
// versions of the protocol, before its decoders, which trust their input, see them.
func (s Secret) GossipKey() []byte { return s.mac("slotkv gossip 1") }

// A Challenge is the callee's side of one connection. It is good for one attempt.
type Challenge struct{ asked string }

// Answer takes the arguments of CmdProve after its name, and returns the status reply or the error reply.
func (c *Challenge) Answer(keyring Keyring, args [][]byte) (reply string, proven bool, err error) {
	asked := c.asked
	c.asked = ""
	secrets := keyring.All()
	switch {
	case len(secrets) == 0:
		return "", false, errNoSecret
	case len(args) == 0:
		c.asked = rand.Text()
		return c.asked, false, nil
	case len(args) != 2 || asked == "":
		return "", false, errOutOfTurn
	}
	for _, s := range secrets {
		if hmac.Equal(args[1], []byte(s.proof(byCaller, asked, string(args[0])))) {
			return s.proof(byCallee, asked, string(args[0])), true, nil
		}
	}
	return "", false, errWrongSecret
}

// Prove is the caller's side. The callee must have nothing else to send meanwhile.
func (s Secret) Prove(conn io.ReadWriter) error {
	in := bufio.NewReader(conn)
	challenge, err := ask(conn, in, CmdProve)
	if err != nil {
		return err
	}
	nonce := rand.Text()
	proof, err := ask(conn, in, CmdProve, nonce, s.proof(byCaller, challenge, nonce))
	if err == nil && !hmac.Equal([]byte(proof), []byte(s.proof(byCallee, challenge, nonce))) {
		return Mismatch("the server does not know the cluster-secret")
	}
	return err
}

func ask(out io.Writer, in *bufio.Reader, words ...string) (string, error) {
	var request resp.Writer
	request.Strings(words...)
	if _, err := out.Write(request.Buf); err != nil {
		return "", err
	}
	line, err := in.ReadSlice('\n')
	if err != nil {
		return "", err
	}
	switch text := strings.TrimRight(string(line), "\r\n"); {
	case strings.HasPrefix(text, "+"):
		return text[1:], nil
	case text == "-"+string(errWrongSecret), text == "-"+string(errNoSecret):
		return "", Mismatch(text[1:])
	default: // such as too many clients
		return "", fmt.Errorf("the server did not take the proof of the cluster-secret: %.200q", text)
	}
}

// ReadSecret returns the one line of a file. An empty file is refused, since it would turn a password off.
func ReadSecret(path string) (string, error) {
	content, err := readUpTo(path, 2*MaxSecret)
	if err != nil {
		return "", err
	}
	line := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if line == "" || strings.ContainsAny(line, "\x00\r\n") {
		return "", fmt.Errorf("%s must hold the password as one line of text", path)
	}
	return line, CheckSecret(line)
}

// StraySpace returns a warning if one of a file's secrets starts or ends in white space, which is seldom meant.
func StraySpace(path string, secrets ...Secret) string {
	for _, secret := range secrets {
		if strings.TrimSpace(string(secret)) != string(secret) {
			return path + ": a line starts or ends in a space, which counts as part of the password"
		}
	}
	return ""
}

// CheckSecret refuses a secret or password that is too long.
func CheckSecret(secret string) error {
	if len(secret) > MaxSecret {
		return fmt.Errorf("a password may have up to %d bytes", MaxSecret)
	}
	return nil
}

func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return content, errors.Join(err, file.Close())
}
