package commands

import (
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// writeCommandDocs writes a command's name and its description.
func writeCommandDocs(w *resp.Writer, command *engine.Command) {
	arguments := parseSyntax(command.Doc.Syntax)
	w.String(command.FullName())
	w.Map(countTrue(command.Doc.Summary != "", true, command.Doc.Complexity != "", len(arguments) > 0, len(command.Subcommands) > 0))
	writeText(w, "summary", command.Doc.Summary)
	writeText(w, "group", command.Group())
	writeText(w, "complexity", command.Doc.Complexity)
	writeArguments(w, arguments)
	if len(command.Subcommands) > 0 {
		w.String("subcommands")
		w.Map(len(command.Subcommands))
		for i := range command.Subcommands {
			writeCommandDocs(w, &command.Subcommands[i])
		}
	}
}

func countTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// writeText writes a pair of a map, unless the text is empty.
func writeText(w *resp.Writer, name, text string) {
	if text != "" {
		w.String(name)
		w.String(text)
	}
}

// writeArguments writes a pair of a map, unless there are no arguments.
func writeArguments(w *resp.Writer, arguments []docArgument) {
	if len(arguments) == 0 {
		return
	}
	w.String("arguments")
	w.Array(len(arguments))
	for _, a := range arguments {
		var flags []string
		if a.optional {
			flags = append(flags, "optional")
		}
		if a.multiple {
			flags = append(flags, "multiple")
		}
		w.Map(2 + countTrue(a.token != "", len(flags) > 0, len(a.parts) > 0))
		writeText(w, "name", strings.ToLower(a.name))
		writeText(w, "type", a.kind)
		writeText(w, "token", a.token)
		if len(flags) > 0 {
			w.String("flags")
			writeStatusSet(w, flags)
		}
		writeArguments(w, a.parts)
	}
}
