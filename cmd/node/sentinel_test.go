package main

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/pkg/sentinel"
)

func TestSentinelOptions(t *testing.T) {
	got, err := parseSentinel(strings.Fields(
		"--bind 127.0.0.1 -::1 --port=27000 --dir d --join a:1,b:2 --sentinels 5 --down-after-ms 500 --lease-ms 90 --announce-host a --protected-mode no"))
	want := sentinel.Config{
		Bind: []string{"127.0.0.1", "-::1"}, Port: 27000, Dir: "d", Join: []string{"a:1", "b:2"}, Sentinels: 5,
		DownAfter: 500 * time.Millisecond, Lease: 90 * time.Millisecond, AnnounceHost: "a",
	}
	if err != nil || !reflect.DeepEqual(got.Config, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if got, err := parseSentinel([]string{"--port 27000"}); err != nil || got.Port != 27000 {
		t.Errorf("an option and its value in one argument gave %+v, %v", got, err)
	}
	if got, _ := parseSentinel(nil); !got.ProtectedMode {
		t.Error("protected mode is off by default")
	}
	for line, want := range map[string]string{
		"sentinel.conf":          "a sentinel reads no sentinel.conf: it takes flags",
		"--port 0":               `--port: "0" is not a number`,
		"--down-after-ms 1s":     `--down-after-ms: "1s" is not a number`,
		"--dir --port 1":         "--dir: give it a value",
		"--protected-mode maybe": "--protected-mode: give yes or no",
		"--appendonly yes":       "--appendonly: a sentinel has no such option",
	} {
		if _, err := parseSentinel(strings.Fields(line)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
