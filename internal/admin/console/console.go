package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/slotkv/slotkv/internal/admin"
)

// DefaultPort is where the console listens unless it is told otherwise.
const DefaultPort = 7080

const (
	maxConnections = 256
	maxHeader      = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = planTimeout + 10*time.Second

	minToken, maxToken = 16, 256
)

// Options say where a console listens, and whom it lets in.
type Options struct {
	Listen string // host:port
	// AnyPort makes it take a free port if it cannot have that one.
	AnyPort bool
	Token   string   // by default a random one
	Hosts   []string // the names under which it is reached, beside those of loopback
}

// A Console listens, and answers once Serve is called.
type Console struct {
	// URL opens the page. It has the token only if that is a random one: a given one is to stay out of logs.
	URL string
	// Everywhere is set if it listens on all addresses, so that URL has only a guess at the host and port.
	Everywhere bool

	listener net.Listener
	guard    *guard
	sampler  *sampler
	operator *operator
	settings *settingsCache
}

// A cluster is the way to one. Each goroutine needs a client of its own.
type cluster struct {
	addrs  []string
	access admin.Access
}

// client returns one that fails where a command would wait.
func (c cluster) client() *admin.Client {
	return &admin.Client{Addrs: c.addrs, Access: c.access, Timeout: admin.NoWait}
}

// Listen returns a console for the cluster that a client leads to. It takes only the client's addresses,
// access and timeout.
func Listen(client *admin.Client, options Options) (*Console, error) {
	host, port, err := net.SplitHostPort(options.Listen)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return nil, fmt.Errorf("--listen needs a host:port, such as 127.0.0.1:%d, not %q", DefaultPort, options.Listen)
	}
	if host == "" {
		return nil, fmt.Errorf("--listen needs a host: 127.0.0.1:%s for this machine, or 0.0.0.0:%[1]s for all", port)
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil && options.AnyPort {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	ip, _ := netip.ParseAddr(host) // A name gives the zero Addr.
	if ip.IsUnspecified() {
		host = cmp.Or(cmp.Or(options.Hosts...), "127.0.0.1")
	}
	token := cmp.Or(options.Token, rand.Text())
	page := url.URL{Scheme: "http", Host: net.JoinHostPort(hostName(host), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), Path: "/"}
	if options.Token == "" {
		page.RawQuery = "token=" + token
	}
	to := cluster{slices.Clone(client.Addrs), client.Access}
	return &Console{
		URL: page.String(), Everywhere: ip.IsUnspecified(), listener: listener, guard: newGuard(token, append([]string{host}, options.Hosts...)),
		sampler: newSampler(to), operator: &operator{cluster: to, timeout: client.Timeout}, settings: &settingsCache{client: to.client()},
	}, nil
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

func (o Options) check() error {
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if o.Token != "" && (len(o.Token) < minToken || len(o.Token) > maxToken || strings.ContainsFunc(o.Token, unfit)) {
		return fmt.Errorf("the console's token needs %d to %d characters of ASCII, and no space; `openssl rand -hex 32` makes one", minToken, maxToken)
	}
	for _, name := range o.Hosts {
		if _, err := netip.ParseAddr(strings.Trim(name, "[]")); err != nil && !plainName.MatchString(name) {
			return fmt.Errorf("--allow-host needs a host's name or address, with no scheme, port or wildcard, not %q", name)
		}
	}
	return nil
}

// Serve samples the cluster and answers browsers until ctx ends. The sentinels finish an operation that is
// running then, as after an interrupted command.
func (c *Console) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	server := &http.Server{
		Handler: c.guard.protect(c.routes(ctx)), MaxHeaderBytes: maxHeader, ReadTimeout: readTimeout, WriteTimeout: writeTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	var running sync.WaitGroup
	running.Go(func() { c.sampler.run(ctx, cancel) })
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.Serve(netutil.LimitListener(c.listener, maxConnections))
	cancel(nil)
	running.Wait()
	switch {
	case admin.IsRefusal(context.Cause(ctx)):
		return context.Cause(ctx)
	case errors.Is(err, http.ErrServerClosed):
		return nil
	}
	return err
}
