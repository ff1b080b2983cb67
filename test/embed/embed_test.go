// Package embed_test uses pkg/engine as a program outside the repository does.
package embed_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "github.com/slotkv/slotkv/pkg/engine" // so that a change to it invalidates cached results
)

const output = `BLPOP q 1: true true ""
woke waiter: "*-1\r\n"
published news hi
PUBLISH news hi: true false ":0\r\n"
HSET h a 1: true false ":1\r\n"
held: false true 12182
SET foo v: false false ""
HSET h b 2: true false ":1\r\n"
HGETALL h: true false "%2\r\n$1\r\na\r\n$1\r\n1\r\n$1\r\nb\r\n$1\r\n2\r\n"
has data: true
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return string(text)
}

func TestAnotherModuleEmbedsTheEngine(t *testing.T) {
	const module = "github.com/slotkv/slotkv"
	root, err := filepath.Abs("../..")
	must(t, err)
	// With the repository's own requirements and sums, the module cache has all that the build needs.
	goMod := strings.Replace(read(t, "../../go.mod"), "module "+module, "module example.com/embedder", 1) +
		"\nrequire " + module + " v0.0.0\nreplace " + module + " => \"" + root + "\"\n"
	dir := t.TempDir()
	for name, text := range map[string]string{"go.mod": goMod, "go.sum": read(t, "../../go.sum"), "main.go": read(t, "testdata/main.go")} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := exec.CommandContext(t.Context(), "go", "run", "-mod=mod", ".")
	run.Dir = dir
	run.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	got, err := run.CombinedOutput()
	if err != nil || string(got) != output {
		t.Errorf("the program ended with %v and printed:\n%s\nwant:\n%s", err, got, output)
	}
}

// An export is an exported name, with the part of its declaration that a caller sees.
type export struct {
	name     string
	node     ast.Node
	internal map[string]bool // the names under which its file imports internal packages
}

func exports(t *testing.T) (all []export) {
	sources, err := filepath.Glob("../../pkg/engine/*.go")
	must(t, err)
	for _, source := range sources {
		if strings.HasSuffix(source, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, parser.SkipObjectResolution)
		must(t, err)
		internal := internalImports(file)
		add := func(name *ast.Ident, node ast.Node) { all = append(all, export{name.Name, node, internal}) }
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				if node.Recv == nil || receiverIsExported(node.Recv.List[0].Type) {
					add(node.Name, node.Type)
				}
				return false
			case *ast.TypeSpec:
				if node.Assign.IsValid() {
					t.Errorf("%s is an alias", node.Name)
				}
				add(node.Name, node)
			case *ast.ValueSpec:
				for _, name := range node.Names {
					add(name, node)
				}
			case *ast.Field:
				for _, name := range node.Names {
					add(name, node.Type)
				}
				return false
			}
			return true
		})
	}
	if len(all) == 0 {
		t.Fatal("pkg/engine exports nothing")
	}
	return all
}

func internalImports(file *ast.File) map[string]bool {
	names := map[string]bool{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(imported)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		names[name] = strings.Contains(imported, "/internal/")
	}
	return names
}

func receiverIsExported(receiver ast.Expr) bool {
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	name, ok := receiver.(*ast.Ident)
	return !ok || name.IsExported()
}

func TestTheAPINamesNothingInternal(t *testing.T) {
	for _, e := range exports(t) {
		ast.Inspect(e.node, func(node ast.Node) bool {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if pkg, ok := selector.X.(*ast.Ident); ok && e.internal[pkg.Name] {
					t.Errorf("%s names the internal %s.%s", e.name, pkg, selector.Sel)
				}
			}
			return true
		})
	}
}

func TestTheProgramUsesTheWholeAPI(t *testing.T) {
	program := read(t, "testdata/main.go")
	for _, e := range exports(t) {
		if !regexp.MustCompile(`\b` + e.name + `\b`).MatchString(program) {
			t.Errorf("testdata/main.go does not use %s", e.name)
		}
	}
}
