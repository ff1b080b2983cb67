//go:build docs

package config

import (
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/doctest"
)

type optionRow struct {
	Names, Default, Accepts, Doc string
	Live, Shared                 bool
}

func rowsOf(options table) (rows []optionRow) {
	for _, o := range options {
		names := "`" + strings.Join(strings.Fields(o.names), "`, `") + "`"
		rows = append(rows, optionRow{names, shown(o.initial), o.accepts, o.doc, o.change == anyTime || o.change == perNode, o.isShared()})
	}
	return rows
}

func TestDocsOfOptions(t *testing.T) {
	var sections []map[string]any
	for _, s := range new(Config).sections() {
		sections = append(sections, map[string]any{"Title": s.title, "Options": rowsOf(s.options)})
	}
	doctest.Check(t, "../../docs/configuration.md", "testdata/configuration.md.tmpl",
		map[string]any{"Sections": sections, "Fixed": rowsOf(fixedOptions()), "Idle": rowsOf(idleOptions())})
}
