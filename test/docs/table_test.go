//go:build docs

// Package docs_test writes docs/commands.md from what a real node says of its commands.
package docs_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// An entry is a map in the reply of COMMAND DOCS: a command or an argument.
type entry map[any]any

func (e entry) text(field string) string {
	text, _ := e[field].(string)
	return text
}

func (e entry) has(flag string) bool {
	flags, _ := e["flags"].([]any)
	return slices.Contains(flags, any(flag))
}

func (e entry) arguments() (arguments []entry) {
	items, _ := e["arguments"].([]any)
	for _, item := range items {
		arguments = append(arguments, item.(map[any]any))
	}
	return arguments
}

// options returns the keywords among a command's arguments.
func (e entry) options() (words []string) {
	for _, a := range e.arguments() {
		words = slices.Concat(words, strings.Fields(strings.ToUpper(a.text("token"))), a.options())
	}
	return slices.Compact(slices.Sorted(slices.Values(words)))
}

// syntax returns the arguments as a manual shows them.
func (e entry) syntax(between string) string {
	var parts []string
	for _, a := range e.arguments() {
		text, choice := a.text("name"), a.text("type") == "oneof"
		switch {
		case choice:
			text = a.syntax(" | ")
		case a.text("type") == "block":
			text = a.syntax(" ")
		case a.text("type") == "pure-token":
			text = a.text("token")
		}
		switch {
		case a.has("optional") && a.has("multiple"):
			text = "[" + text + " ...]"
		case a.has("optional"):
			text = "[" + text + "]"
		case a.has("multiple"):
			text += " [" + text + " ...]"
		case choice:
			text = "<" + text + ">"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, between)
}

// A table has a server's commands and subcommands, by names such as "CLIENT ID".
type table map[string]entry

func tableOf(t *testing.T, server *harness.Process) table {
	reply, err := server.Connect(3).Do(t.Context(), "COMMAND", "DOCS").Result()
	harness.Must(t, err)
	commands := table{}
	commands.add(reply)
	return commands
}

func (commands table) add(reply any) {
	named, _ := reply.(map[any]any)
	for name, about := range named {
		command := entry(about.(map[any]any))
		if strings.HasPrefix(command.text("summary"), "Is refused") { // it is there only for its error
			continue
		}
		commands[strings.ToUpper(strings.ReplaceAll(name.(string), "|", " "))] = command
		commands.add(command["subcommands"])
	}
}

func (commands table) names() []string { return slices.Sorted(maps.Keys(commands)) }

// has reports whether there is a command, or an option that is written "COMMAND … OPTION".
func (commands table) has(name string) bool {
	command, option, isOption := strings.Cut(name, " … ")
	return commands[command] != nil && (!isOption || slices.Contains(commands[command].options(), option))
}
