package docs_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^```.*?^```")
	link      = regexp.MustCompile(`\]\(([^():\s#]*)(?:#([^()\s]*))?\)`) // without a colon, so relative
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^a-z0-9_ -]`)
	repoPath  = regexp.MustCompile("`(?:\\./)?((?:\\.ci|bench|cmd|compat|deploy|docs|internal|pkg|scripts|test)/[\\w./*-]*)`")
	funcLink  = regexp.MustCompile("\\[`([\\w.]+)`\\]\\(([^()]+\\.go)\\)")
)

func pages(t *testing.T) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // The pattern is well formed.
	if len(paths) == 0 {
		t.Fatal("docs has no pages")
	}
	return append(paths, filepath.Join(root, "README.md"))
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInSlug.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// examples are the files that docs/value-types.md has its reader create.
var examples = []string{"internal/engine/counter/type.go", "internal/engine/commands/counter.go"}

func TestNamedPathsExist(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range repoPath.FindAllStringSubmatch(prose(t, page), -1) {
			path := filepath.Join(root, strings.TrimSuffix(match[1], "..."))
			if found, _ := filepath.Glob(path); len(found) == 0 && !slices.Contains(examples, match[1]) {
				t.Errorf("%s: there is no %s", page, match[1])
			}
		}
	}
}

// The page names each function in a link to its file, as Name or Type.Name.
func TestTheFailoverPageNamesRealFunctions(t *testing.T) {
	matches := funcLink.FindAllStringSubmatch(prose(t, filepath.Join(root, "docs", "failover.md")), -1)
	if len(matches) == 0 {
		t.Fatal("it names no function")
	}
	for _, match := range matches {
		if !slices.Contains(functions(t, filepath.Join(root, "docs", match[2])), match[1]) {
			t.Errorf("%s has no function %s", match[2], match[1])
		}
	}
}

func functions(t *testing.T, path string) (names []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range file.Decls {
		if function, ok := decl.(*ast.FuncDecl); ok {
			names = append(names, receiverPrefix(function)+function.Name.Name)
		}
	}
	return names
}

// receiverPrefix returns "Type." for a method, and "" for any other function.
func receiverPrefix(function *ast.FuncDecl) string {
	if function.Recv != nil {
		for node := range ast.Preorder(function.Recv.List[0].Type) {
			if name, ok := node.(*ast.Ident); ok {
				return name.Name + "."
			}
		}
	}
	return ""
}
