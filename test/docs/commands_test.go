//go:build docs

package docs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/test/doctest"
	"github.com/slotkv/slotkv/test/harness"
)

type section struct {
	group, Title string
	Commands     []row
}

type row struct{ Usage, Summary, Complexity string }

func (s section) Anchor() string {
	return strings.NewReplacer(" ", "-", "/", "").Replace(strings.ToLower(s.Title))
}

// Costed reports whether the section has a column for complexity.
func (s section) Costed() bool {
	return slices.ContainsFunc(s.Commands, func(r row) bool { return r.Complexity != "" })
}

func TestDocsOfCommands(t *testing.T) {
	var sections []section
	for pair := range slices.Chunk([]string{
		"generic", "Keys", "string", "Strings", "bitmap", "Bitmaps", "hash", "Hashes", "list", "Lists", "set", "Sets",
		"sorted-set", "Sorted sets", "stream", "Streams", "geo", "Geo", "hyperloglog", "HyperLogLog", "bf", "Bloom filters",
		"cf", "Cuckoo filters", "transactions", "Transactions", "scripting", "Scripts", "pubsub", "Pub/sub",
		"connection", "Connections", "server", "Server and cluster",
	}, 2) {
		sections = append(sections, section{group: pair[0], Title: pair[1]})
	}
	commands := tableOf(t, harness.Node(t))
	for _, name := range commands.names() {
		command := commands[name]
		i := slices.IndexFunc(sections, func(s section) bool { return s.group == command.text("group") })
		if group := command.text("group"); i < 0 && group != "" { // a family that has no title above goes by its group
			i = len(sections)
			sections = append(sections, section{group: group, Title: strings.ToUpper(group[:1]) + group[1:]})
		}
		switch {
		case i < 0 || command.text("summary") == "":
			t.Errorf("%s needs a summary and a group", name)
		case command["subcommands"] == nil && !strings.HasSuffix(name, " HELP"):
			usage := strings.TrimSpace(name + " " + command.syntax(" "))
			sections[i].Commands = append(sections[i].Commands, row{usage, command.text("summary"), command.text("complexity")})
		}
	}
	sections = slices.DeleteFunc(sections, func(s section) bool { return s.Commands == nil })
	doctest.Check(t, "../../docs/commands.md", "commands.md.tmpl", map[string]any{"Sections": sections, "Missing": stillMissing(commands), "Lacks": engine.Lacks})
}
