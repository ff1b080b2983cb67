package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
)

func TestEverythingNeedsTheToken(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 2, 1)
	b := open(t, sentinel)
	assets := admintest.Decode[map[string]string]([]byte(b.api("GET", "session", "", http.StatusOK)))["assets"]
	key := strings.Split(assets, "/")[1]
	paths := []string{
		"", "?token=", "?token=" + token[1:], "main.js", "web/main.js", "assets/", "assets//main.js", "assets/wrong/main.js", "api/cluster?token=" + token,
		"api/session", "api/cluster", "api/history", "api/heat", "api/load", "api/events", "api/settings", "api/operations", "api/plans", "api/plans/x/apply",
	}
	for _, path := range paths {
		for _, method := range []string{"GET", "POST"} {
			for _, given := range []string{"", "Bearer ", token, "Bearer " + token[1:], "Bearer " + token + "x", "Bearer " + key} {
				status, _, text := b.do(method, path, "", "Authorization", given, "Cookie", "token="+token)
				if status != http.StatusUnauthorized || strings.Contains(text, key) || strings.Contains(text, token) {
					t.Errorf("%s /%s with %q: %d %.80s", method, path, given, status, text)
				}
			}
		}
	}
	for path, want := range map[string]int{
		"?token=" + token: http.StatusOK, assets + "main.js": http.StatusOK, assets + "views/keys.js": http.StatusOK,
		assets + "api/cluster": http.StatusNotFound, assets + "../../api/cluster": http.StatusBadRequest,
	} {
		status, header, _ := b.do("GET", path, "")
		if status != want || header.Get("Set-Cookie") != "" || header.Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("/%s: %d %v", path, status, header)
		}
		admintest.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'")
	}
}

func TestOtherOriginsAndHostsAreRefused(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 2, 1)
	b := open(t, sentinel, "Console.example", "fd00::1")
	check := func(want int, path string, all ...[]string) {
		for _, headers := range all {
			if status, _, _ := b.do("GET", path, "", slices.Concat(headers, []string{"Authorization", "Bearer " + token})...); status != want {
				t.Errorf("/%s with %q: got %d, want %d", path, headers, status, want)
			}
		}
	}
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	check(http.StatusOK, "", link)
	check(http.StatusForbidden, "", []string{"Host", "other.example"}, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"})
	check(http.StatusOK, "api/cluster",
		[]string{"Host", "localhost:1"}, []string{"Host", "127.0.0.1"}, []string{"Host", "[::1]:8080"}, []string{"Host", "[fd00::1]"},
		[]string{"Host", "console.EXAMPLE", "Origin", "https://console.example"},
		[]string{"Origin", strings.TrimSuffix(b.url, "/"), "Sec-Fetch-Site", "same-origin"})
	check(http.StatusForbidden, "api/cluster", link,
		[]string{"Host", "other.example"}, []string{"Host", "localhost.other.example"}, []string{"Host", "127.0.0.1.other.example:80"},
		[]string{"Host", "a.console.example"}, []string{"Origin", "null"}, []string{"Origin", "http://other.example"},
		[]string{"Origin", "http://127.0.0.1:1"}, []string{"Sec-Fetch-Site", "same-site"})
}

func TestItEndsIfItIsRefusedFromTheStart(t *testing.T) {
	node := admintest.Listen(t)
	go admintest.Serve(node, admintest.AnswerAsNode)
	c, err := Listen(&admin.Client{Addrs: []string{node.Addr().String()}}, Options{Listen: "127.0.0.1:0"})
	admintest.Must(t, err)
	admintest.Contains(t, c.Serve(t.Context()), "is not a slotkv sentinel")
}

func TestListen(t *testing.T) {
	taken := admintest.Listen(t).Addr().String()
	for want, options := range map[string]Options{
		"needs a host:port":      {Listen: "7080"},
		`not "127.0.0.1:99999"`:  {Listen: "127.0.0.1:99999"},
		"0.0.0.0:7080 for all":   {Listen: ":7080"},
		"choose another address": {Listen: taken},
		"16 to 256 characters":   {Listen: "127.0.0.1:0", Token: "short"},
		"no space":               {Listen: "127.0.0.1:0", Token: token + " x"},
		"wildcard":               {Listen: "127.0.0.1:0", Hosts: []string{"*"}},
		"scheme":                 {Listen: "127.0.0.1:0", Hosts: []string{"http://a"}},
	} {
		_, err := Listen(&admin.Client{}, options)
		admintest.Contains(t, err, want)
	}
	var tokens []string
	for _, given := range []string{"", "", token} {
		c, err := Listen(&admin.Client{}, Options{Listen: taken, AnyPort: true, Token: given})
		admintest.Must(t, err)
		admintest.Must(t, c.listener.Close())
		page, err := url.Parse(c.URL)
		admintest.Must(t, err)
		if page.Host != c.listener.Addr().String() || page.Host == taken {
			t.Errorf("it listens at %s, and says %s", c.listener.Addr(), c.URL)
		}
		tokens = append(tokens, page.Query().Get("token"))
	}
	if tokens[0] == tokens[1] || len(tokens[0]) < minToken || tokens[2] != "" {
		t.Errorf("the addresses have the tokens %q", tokens)
	}
}
