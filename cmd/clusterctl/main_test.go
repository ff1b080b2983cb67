package main

import (
	"strings"
	"testing"
	"time"
)

func TestValidate(t *testing.T) {
	for addrs, valid := range map[string]bool{
		"a:1": true, "a:1, [::1]:65535": true,
		"": false, "a": false, "27000": false, ":1": false, "a:0": false, "a:65536": false, "a:1,b": false, "redis://a:1": false,
	} {
		line := commandLine{Addr: strings.Split(addrs, ","), Timeout: time.Second}
		if err := line.Validate(); (err == nil) != valid {
			t.Errorf("--addr %q: %v", addrs, err)
		}
	}
	if err := (&commandLine{Addr: []string{"a:1"}}).Validate(); err == nil {
		t.Error("--timeout 0 was accepted")
	}
}
