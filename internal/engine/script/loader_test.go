package script

import (
	"log/slog"
	"slices"
	"testing"
)

func TestWhatAPlanHasRegisteredCountsAsMemory(t *testing.T) {
	var libraries *Libraries
	var texts []string
	note := func(slog.Level, string) {
		texts = nil
		for _, v := range libraries.loader.Kept() {
			if v.IsString() {
				texts = append(texts, v.Text())
			}
		}
		slices.Sort(texts)
	}
	libraries = NewLibraries(note)
	change, err := libraries.Plan([]string{
		"#!lua name=a\nredis.register_function{function_name = 'f', description = ('d'):rep(3), callback = function() end}",
		"#!lua name=b\nredis.register_function('g', function() end) redis.log(0, '')",
	}, Append, false)
	want := []string{"ddd", "f", "g"}
	if err != nil || !slices.Equal(texts, want) {
		t.Fatalf("during the plan: %q, %v", texts, err)
	}
	note(0, "")
	if texts != nil {
		t.Errorf("after the plan: %q", texts)
	}
	libraries.Apply(change)
	note(0, "")
	if !slices.Equal(texts, want) {
		t.Errorf("once installed: %q", texts)
	}
}
