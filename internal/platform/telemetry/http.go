// Package telemetry serves a process's metrics, health and profiles over HTTP, and makes its logger.
// It knows nothing of nodes or sentinels: each describes itself through a Source.
package telemetry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/slotkv/slotkv/internal/platform/listen"
)

const (
	maxConnections = 64               // on each address; further ones wait
	maxHeader      = 16 << 10         // a request with more is refused
	readTimeout    = 5 * time.Second  // for a request, and between two; the connection is then closed
	writeTimeout   = 30 * time.Second // for a response, beyond the time that a profile takes
)

// A Source is a process as HTTP shows it. Its functions run on any goroutine, and must not wait for long.
type Source struct {
	Metrics func(*Sheet)
	// Health and Readiness return why the process should be restarted, and why it cannot serve.
	Health, Readiness func() error
	// Targets, if set, lists the processes of the cluster.
	Targets func() ([]Target, error)
	// Protected reports whether other hosts are refused.
	Protected func() bool
	// Admits, if set, reports whether a user with a password may see more than health. A request that names none is
	// the default user's.
	Admits func(user, password string) bool
}

// A Target is an item of Prometheus's HTTP service discovery.
type Target struct {
	Addrs  []string          `json:"targets"`
	Labels map[string]string `json:"labels"`
}

// Options say where and what to serve.
type Options struct {
	Bind  []string
	Port  int // 0 serves nothing
	Pprof bool
	Log   *slog.Logger
}

// Serve serves a source until stop is called.
func Serve(o Options, source Source) (stop func(), err error) {
	if o.Port == 0 {
		return func() {}, nil
	}
	listeners, err := listen.On(o.Bind, o.Port, 0)
	if err != nil {
		return nil, fmt.Errorf("http-port: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: handler(o, source), MaxHeaderBytes: maxHeader, ReadTimeout: readTimeout, WriteTimeout: writeTimeout,
		ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn), BaseContext: func(net.Listener) context.Context { return ctx },
	}
	var serving sync.WaitGroup
	for _, listener := range listeners {
		serving.Go(func() { _ = server.Serve(netutil.LimitListener(listener, maxConnections)) }) // until Close
	}
	return func() {
		cancel()
		_ = server.Close()
		serving.Wait()
	}, nil
}

func handler(o Options, source Source) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(source.Metrics), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	// Compressing would cost a server more than the few kilobytes cost its network.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.Handle("GET /healthz", check(source.Health))
	mux.Handle("GET /readyz", check(source.Readiness))
	if source.Targets != nil {
		mux.Handle("GET /targets", targets(source.Targets))
	}
	if o.Pprof {
		mux.HandleFunc("GET /debug/pprof/profile", cpuProfile)
		mux.HandleFunc("GET /debug/pprof/{name}", namedProfile)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if from, _ := netip.ParseAddrPort(r.RemoteAddr); !from.Addr().IsLoopback() && source.Protected() {
			http.Error(w, "This process is in protected mode, and answers only its own host.", http.StatusForbidden)
			return
		}
		user, password, _ := r.BasicAuth()
		public := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
		if !public && source.Admits != nil && !source.Admits(cmp.Or(user, "default"), password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="slotkv"`)
			http.Error(w, "The cluster has a password. Give a user's name and password, by basic authentication.", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func check(fault func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := fault(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// targets answers a failure with an error rather than an empty list, so that Prometheus keeps those it has.
func targets(list func() ([]Target, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		all, err := list()
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(all) // fails only if the client has gone
	}
}
