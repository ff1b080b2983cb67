// Package doctest keeps the generated pages of docs/ up to date. Its tests have the build tag "docs".
package doctest

import (
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"
)

var update = flag.Bool("update", false, "rewrite the generated pages of docs/")

// Check fails unless a page is what a template makes of some data. With -update it writes the page.
// The template may call cell, which escapes a text for a Markdown table, and code, which also quotes it.
func Check(t *testing.T, page, templatePath string, data any) {
	t.Helper()
	cell := strings.NewReplacer("|", `\|`).Replace
	functions := template.FuncMap{"cell": cell, "code": func(text string) string { return "`" + cell(text) + "`" }}
	source, err := os.ReadFile(templatePath)
	if err != nil {
		t.Fatal(err)
	}
	var want strings.Builder
	if err := template.Must(template.New(page).Funcs(functions).Parse(string(source))).Execute(&want, data); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(page, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil {
		t.Fatal(err)
	} else if string(got) != want.String() {
		t.Errorf("%s is stale; run `make docs`", page)
	}
}
