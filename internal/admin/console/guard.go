package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
)

//go:embed web/*.js web/*.css web/views/*.js
var assets embed.FS

// The sign-in page is all that a request without the token gets.
var (
	//go:embed signin/page.html
	signInHTML string
	//go:embed signin/script.js
	signInScript string
	//go:embed signin/style.css
	signInStyle string

	page = strings.NewReplacer("{{script}}", signInScript, "{{style}}", signInStyle).Replace(signInHTML)
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": fmt.Sprintf("default-src 'none'; script-src 'self' %s; style-src 'self' %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
		hashSource(signInScript), hashSource(signInStyle)),
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// A guard decides which requests are answered.
type guard struct {
	token    string
	assetKey string // opens the modules and the style sheet, and nothing of the cluster
	hosts    []string
}

func newGuard(token string, hosts []string) *guard {
	g := &guard{token: token, assetKey: rand.Text(), hosts: []string{"localhost", "127.0.0.1", "::1"}}
	for _, host := range hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

// hostName leaves out the port, which forwarding changes.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]"))
}

// same takes a time that tells nothing of the secret, not even its length.
func same(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// protect serves the page and its assets, and passes on to api what has the token.
func (g *guard) protect(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		admitted := isBearer && same(bearer, g.token)
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		key, asset, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/assets/"), "/")
		switch {
		case !slices.Contains(g.hosts, hostName(r.Host)):
			http.Error(w, "The console does not answer to this host name. Use 127.0.0.1, or start it with --allow-host NAME.", http.StatusForbidden)
		case isForeign(r):
			http.Error(w, "The console answers only its own page.", http.StatusForbidden)
		case reads && r.URL.Path == "/":
			servePage(w, admitted || same(r.URL.Query().Get("token"), g.token))
		case reads && same(key, g.assetKey):
			http.ServeFileFS(w, r, assets, "web/"+asset)
		case admitted:
			api.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "The console needs its token.", http.StatusUnauthorized)
		}
	})
}

// isForeign reports whether a page of another origin has made a request. Following a link to the page is none.
func isForeign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
		return true
	}
	isLink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
	return !isLink && !slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site"))
}

func servePage(w http.ResponseWriter, admitted bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !admitted {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, page) // fails if the browser has gone
}
