package trust

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAProofIsGoodOnceAndInOneDirection(t *testing.T) {
	const secret = Secret("s")
	var c Challenge
	try := func(proof string) bool {
		_, proven, _ := c.Answer(secret, [][]byte{[]byte("nonce"), []byte(proof)})
		return proven
	}
	challenge := func() string {
		asked, _, _ := c.Answer(secret, nil)
		return asked
	}
	if try(secret.proof(byCaller, "", "nonce")) {
		t.Error("no challenge is needed")
	}
	if try(secret.proof(byCallee, challenge(), "nonce")) {
		t.Error("a callee's proof passes for a caller's")
	}
	good := secret.proof(byCaller, challenge(), "nonce")
	if !try(good) || try(good) {
		t.Error("a proof must pass exactly once")
	}
	challenge()
	if try(good) {
		t.Error("a proof fits another challenge")
	}
}

func TestTheCalleeMustProveItToo(t *testing.T) {
	var sent bytes.Buffer
	err := Secret("never sent").Prove(struct {
		io.Reader
		io.Writer
	}{strings.NewReader("+challenge\r\n+OK\r\n"), &sent})
	if _, mismatch := errors.AsType[Mismatch](err); !mismatch || strings.Contains(sent.String(), "never sent") {
		t.Errorf("got %v, after %q", err, &sent)
	}
}

// ACL LIST and ACL files show the hash of a password, which may be the secret too.
func TestTheHashOfASecretDoesNotProveIt(t *testing.T) {
	secret := Secret(strings.Repeat("long", 32))
	hash := sha256.Sum256([]byte(secret))
	if Secret(hash[:]).proof(byCaller, "challenge", "nonce") == secret.proof(byCaller, "challenge", "nonce") {
		t.Error("the hash gives the same proof")
	}
}
