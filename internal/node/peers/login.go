package peers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

// A Login is the user and password that a standalone replica gives its primary. Any goroutine may use it.
type Login struct{ request atomic.Pointer[[]string] }

// Set applies to the connections made from now on. Without a password, they do not authenticate.
func (l *Login) Set(user, password string) {
	switch {
	case password == "":
		l.request.Store(nil)
	case user == "":
		l.request.Store(&[]string{"AUTH", password})
	default:
		l.request.Store(&[]string{"AUTH", user, password})
	}
}

type loginKey struct{}

// WithLogin returns a context within which Dial authenticates.
func WithLogin(ctx context.Context, l *Login) context.Context {
	return context.WithValue(ctx, loginKey{}, l)
}

type credentialsKey struct{}

// WithCredentials returns a context within which Dial uses TLS and proves the secret, as far as they say.
func WithCredentials(ctx context.Context, shown trust.Credentials) context.Context {
	return context.WithValue(ctx, credentialsKey{}, shown)
}

func credentialsOf(ctx context.Context) trust.Credentials {
	shown, _ := ctx.Value(credentialsKey{}).(trust.Credentials)
	return shown
}

// logIn's error has only the code of a refusal: a server that does not know AUTH repeats its arguments.
func (c *Conn) logIn(ctx context.Context) error {
	l, _ := ctx.Value(loginKey{}).(*Login)
	if l == nil {
		return nil
	}
	request := l.request.Load()
	if request == nil {
		return nil
	}
	if err := c.Send(*request...); err != nil {
		return err
	}
	answer, err := c.Reader().ReadSlice('\n')
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(answer, []byte("-WRONGPASS")):
		return errors.New("the peer refuses masteruser and masterauth")
	case bytes.HasPrefix(answer, []byte("-ERR AUTH <password> called without")): // it needs none, as while passwords are being introduced
	case answer[0] != '+':
		code, _, _ := bytes.Cut(answer, []byte(" "))
		return fmt.Errorf("the peer answered AUTH with %.20q", code)
	}
	return nil
}
