package telemetry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func ask(source Source, from, path string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.RemoteAddr = from
	handler(Options{}, source).ServeHTTP(response, request)
	return response
}

func TestProtectedModeAnswersOnlyItsOwnHost(t *testing.T) {
	for _, test := range []struct {
		from      string
		protected bool
		want      int
	}{
		{"127.0.0.1:1", true, http.StatusOK}, {"[::1]:1", true, http.StatusOK},
		{"192.0.2.1:1", true, http.StatusForbidden}, {"192.0.2.1:1", false, http.StatusOK},
	} {
		source := Source{Metrics: func(*Sheet) {}, Protected: func() bool { return test.protected }}
		if got := ask(source, test.from, "/metrics").Code; got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestAClientsTextStaysInItsLabel(t *testing.T) {
	response := ask(Source{Metrics: func(s *Sheet) {
		s.Gauge("lag", "Lag.", 1, "replica", "\"} 0\nforged\xff")
		s.Gauge("lag", "Lag.", 2, "replica", "\"} 0\nforged\xfe")
	}}, "127.0.0.1:1", "/metrics")
	if want := "\nslotkv_lag{replica=\"\\\"} 0\\nforged\uFFFD\"} 1\n"; !strings.HasSuffix(response.Body.String(), want) {
		t.Errorf("got %d, without %q", response.Code, want)
	}
}

func TestWatcherSparesItsOwnerAndDoesNotWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, free, taken := NewWatcher(0), make(chan struct{}), 0
		go w.Run(t.Context(), func() (int, error) {
			<-free
			taken++
			return taken, nil
		})
		time.Sleep(time.Minute)
		if value, age := w.Fresh(); *value != 0 || age != time.Minute+patience {
			t.Errorf("from a busy owner: %d, %v old", *value, age)
		}
		close(free)
		for range 1000 {
			time.Sleep(time.Millisecond)
			if _, age := w.Fresh(); age >= freshFor {
				t.Fatalf("from a free owner: %v old", age)
			}
		}
		if *w.Last() > 11 {
			t.Errorf("%d snapshots in a second", *w.Last())
		}
	})
}
