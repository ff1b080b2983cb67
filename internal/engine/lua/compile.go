package lua

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// Compiling cannot be interrupted. Past these limits a chunk is refused.
const (
	maxSource    = 16 << 20
	maxDepth     = 2000    // of the syntax tree, which is walked by recursion
	maxConstants = 1 << 15 // distinct ones in a chunk; gopher-lua's time grows with their square
)

// Compile returns a chunk as a function, whose parameters are the VM's params.
func (vm *VM) Compile(source, name string) (*Function, error) {
	return vm.compile(source, name, vm.params)
}

func (vm *VM) compile(source, name string, params []string) (*Function, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("%s: the source is longer than 16 MiB", name)
	}
	statements, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, syntaxError(err, source, name)
	}
	// A chunk of gopher-lua's makes a table of its arguments on each call. A function inside one need not.
	r := rewriter{vm: vm, scope: map[string]int{}, constants: map[string]struct{}{}}
	chunk := &ast.FunctionExpr{ParList: &ast.ParList{Names: params}, Stmts: r.block(statements)}
	chunk.ParList.HasVargs = r.usesVarargs
	if r.err != nil {
		return nil, fmt.Errorf("%s:%w", name, r.err)
	}
	outer, err := glua.Compile([]ast.Stmt{&ast.ReturnStmt{Exprs: []ast.Expr{chunk}}}, name)
	if err != nil {
		return nil, syntaxError(err, source, name)
	}
	shrink(outer)
	return vm.root.NewFunctionFromProto(outer.FunctionPrototypes[0]), nil
}

// shrink drops the spare room, of some 16 KiB, that gopher-lua leaves in each function.
func shrink(f *glua.FunctionProto) {
	f.Code, f.DbgSourcePositions, f.DbgCalls = slices.Clone(f.Code), slices.Clone(f.DbgSourcePositions), slices.Clone(f.DbgCalls)
	for _, inner := range f.FunctionPrototypes {
		shrink(inner)
	}
}

func syntaxError(err error, source, name string) error {
	const quoted = 64 // bytes of the token
	if e, ok := errors.AsType[*glua.CompileError](err); ok {
		return fmt.Errorf("%s:%d: %s", name, max(e.Line, 1), e.Message)
	}
	e, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	if e.Pos.Line == parse.EOF {
		e.Pos.Line = 1 + strings.Count(source, "\n")
		e.Token = "<eof>"
	}
	return fmt.Errorf("%s:%d: %s near '%s'", name, e.Pos.Line, e.Message, e.Token[:min(len(e.Token), quoted)])
}

// A rewriter turns a syntax tree into one that means the same in Lua 5.1, and that gopher-lua gets
// right. The names that it brings in stand in parentheses, so that no script can spell them.
type rewriter struct {
	vm  *VM
	err error

	scope     map[string]int // how many locals of each name are visible
	declared  []string       // those locals, in order
	constants map[string]struct{}

	depth       int
	functions   int // how many enclose the current node
	closures    int // how many have been seen
	usesVarargs bool
}

func (r *rewriter) fail(at ast.PositionHolder, message string) {
	if r.err == nil {
		r.err = fmt.Errorf("%d: %s", at.Line(), message)
	}
}

// descend reports whether the children of a node may be visited. The caller then decrements depth.
func (r *rewriter) descend(at ast.PositionHolder) bool {
	if r.depth == maxDepth {
		r.fail(at, "chunk has too many syntax levels")
		return false
	}
	r.depth++
	return true
}

func (r *rewriter) constant(at ast.PositionHolder, text string) {
	r.constants[text] = struct{}{}
	if len(r.constants) > maxConstants {
		r.fail(at, "chunk has too many constants")
	}
}

func (r *rewriter) declare(names ...string) {
	for _, name := range names {
		r.scope[name]++
	}
	r.declared = append(r.declared, names...)
}

// forget ends the scope of all but the first n locals.
func (r *rewriter) forget(n int) {
	for _, name := range r.declared[n:] {
		r.scope[name]--
	}
	r.declared = r.declared[:n]
}

// placed gives a new node the position of the one that it stands for.
func placed[Node ast.PositionHolder](at ast.PositionHolder, node Node) Node {
	node.SetLine(at.Line())
	node.SetLastLine(at.LastLine())
	return node
}

func variable(at ast.PositionHolder, name string) ast.Expr {
	return placed(at, &ast.IdentExpr{Value: name})
}

// operation returns a call of one of the operators.
func operation(at ast.PositionHolder, name string, operands ...ast.Expr) *ast.FuncCallExpr {
	for _, operand := range operands {
		single(operand)
	}
	return placed(at, &ast.FuncCallExpr{Func: variable(at, name), Args: operands, AdjustRet: true})
}

// single makes an expression yield exactly one value.
func single(e ast.Expr) {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
}

// isMultiple reports whether an expression yields any number of values.
func isMultiple(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}
