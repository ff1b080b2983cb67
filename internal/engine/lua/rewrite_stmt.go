package lua

import (
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

func (r *rewriter) block(statements []ast.Stmt) []ast.Stmt {
	defer r.forget(len(r.declared))
	return r.statements(statements)
}

func (r *rewriter) statements(list []ast.Stmt) []ast.Stmt {
	for i, s := range list {
		if r.descend(s) {
			list[i] = r.statement(s)
			r.depth--
		}
	}
	return list
}

func (r *rewriter) statement(s ast.Stmt) ast.Stmt {
	switch s := s.(type) {
	case *ast.AssignStmt:
		return r.assign(s)
	case *ast.LocalAssignStmt:
		r.local(s)
	case *ast.FuncCallStmt:
		s.Expr = r.expr(s.Expr)
		r.dropResult(s.Expr.(*ast.FuncCallExpr))
	case *ast.DoBlockStmt:
		s.Stmts = r.block(s.Stmts)
	case *ast.IfStmt:
		s.Condition, s.Then, s.Else = r.expr(s.Condition), r.block(s.Then), r.block(s.Else)
	case *ast.ReturnStmt:
		r.exprs(s.Exprs)
	case *ast.FuncDefStmt:
		return r.definition(s)
	case *ast.WhileStmt:
		// The step comes first, because a jump back to a jump is compiled wrongly.
		s.Condition = placed(s, &ast.LogicalOpExpr{Operator: "and", Lhs: operation(s, opStep), Rhs: r.expr(s.Condition)})
		s.Stmts = r.loop(s, nil, s.Stmts, nil)[1:]
	case *ast.RepeatStmt:
		s.Stmts = r.loop(s, nil, s.Stmts, &s.Condition)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = r.bound(s.Init, "initial value"), r.bound(s.Limit, "limit"), r.bound(s.Step, "step")
		s.Stmts = r.loop(s, []string{s.Name}, s.Stmts, nil)
	case *ast.GenericForStmt:
		return r.iteration(s)
	case *ast.GotoStmt, *ast.LabelStmt:
		r.fail(s, "Lua 5.1 has no goto")
	}
	return s
}

// step returns a statement that lets the script be interrupted. Each loop and function has one.
func step(at ast.PositionHolder) ast.Stmt {
	return placed(at, &ast.FuncCallStmt{Expr: operation(at, opStep)})
}

func locals(at ast.PositionHolder, names []string, values ...ast.Expr) ast.Stmt {
	return placed(at, &ast.LocalAssignStmt{Names: names, Exprs: values})
}

// dropResult makes a call whose result is not used a call of the function's quiet form, if it has one.
func (r *rewriter) dropResult(call *ast.FuncCallExpr) {
	if f, named := call.Func.(*ast.IdentExpr); named && r.vm.env.RawGetString(f.Value+quietSuffix) != Nil {
		f.Value += quietSuffix
	}
}

// local keeps "local f = function" from seeing itself, as only "local function f" may. The parser makes
// the same node of both, but gives only the latter a last line.
func (r *rewriter) local(s *ast.LocalAssignStmt) {
	if s.LastLine() != 0 {
		r.declare(s.Names...)
		r.exprs(s.Exprs)
		return
	}
	if len(r.exprs(s.Exprs)) == 1 {
		if _, function := s.Exprs[0].(*ast.FunctionExpr); function {
			s.Exprs = append(s.Exprs, placed(s, &ast.NilExpr{}))
		}
	}
	r.declare(s.Names...)
}

func (r *rewriter) definition(s *ast.FuncDefStmt) ast.Stmt {
	target := s.Name.Func
	if target == nil {
		target = placed(s, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: placed(s, &ast.StringExpr{Value: s.Name.Method})})
		s.Func.ParList.Names = append([]string{"self"}, s.Func.ParList.Names...)
	}
	return r.assign(placed(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{s.Func}}))
}

// assign sends all but the plainest assignments through temporaries. gopher-lua computes a value in
// the variable that is to get it, while other parts of the statement still need the old one.
func (r *rewriter) assign(s *ast.AssignStmt) ast.Stmt {
	for i, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			field.Object, field.Key = r.expr(field.Object), r.expr(field.Key)
		} else if r.scope[target.(*ast.IdentExpr).Value] == 0 {
			s.Lhs[i] = placed(target, &ast.AttrGetExpr{Object: variable(target, opGlobals), Key: placed(target, &ast.TrueExpr{})})
		}
	}
	r.exprs(s.Rhs)
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 && isPlain(s.Lhs[0], s.Rhs[0]) {
		return s
	}
	var steps []ast.Stmt
	var names []string
	for i, target := range s.Lhs {
		name := "(" + strconv.Itoa(i) + ")"
		if field, ok := target.(*ast.AttrGetExpr); ok {
			single(field.Key)
			steps = append(steps, locals(s, []string{name + "table", name + "key"}, field.Object, field.Key))
			field.Object, field.Key = variable(s, name+"table"), variable(s, name+"key")
		}
		names = append(names, name)
	}
	steps = append(steps, locals(s, names, s.Rhs...))
	for i := len(names) - 1; i >= 0; i-- {
		steps = append(steps, placed(s, &ast.AssignStmt{Lhs: s.Lhs[i : i+1], Rhs: []ast.Expr{variable(s, names[i])}}))
	}
	return placed(s, &ast.DoBlockStmt{Stmts: steps})
}

func isPlain(target, value ast.Expr) bool {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		switch field.Object.(type) {
		case *ast.IdentExpr, *ast.AttrGetExpr:
			return true
		}
		return false
	}
	switch value.(type) {
	case ast.ConstExpr, *ast.IdentExpr, *ast.AttrGetExpr, *ast.ArithmeticOpExpr:
		return true
	}
	return isMultiple(value)
}

// loop returns the body of a loop, with a step in front. The condition of an until is in its scope.
func (r *rewriter) loop(at ast.Stmt, names []string, body []ast.Stmt, until *ast.Expr) []ast.Stmt {
	defer r.forget(len(r.declared))
	r.declare(names...)
	closures, head := r.closures, []ast.Stmt{step(at)}
	body = r.statements(body)
	if until != nil {
		*until = r.expr(*until)
	}
	if r.closures > closures {
		// A break detaches upvalues only if one from the loop's own block was captured before it. So one is, in dead code.
		const name = "(captured)"
		capture := placed(at, &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{locals(at, []string{"_"}, variable(at, name))}})
		head = append(head, locals(at, []string{name}),
			placed(at, &ast.IfStmt{Condition: &ast.FalseExpr{}, Then: []ast.Stmt{locals(at, []string{"_"}, capture)}}))
	}
	return append(head, body...)
}

// bound lets a for loop count to a number that is given as text, such as ARGV[1].
func (r *rewriter) bound(e ast.Expr, what string) ast.Expr {
	e = r.expr(e)
	if _, literal := e.(*ast.NumberExpr); literal || e == nil {
		return e
	}
	return operation(e, opBound, e, placed(e, &ast.StringExpr{Value: what}))
}

// iteration gives a generic for exactly three values. gopher-lua takes as many as the loop has variables.
func (r *rewriter) iteration(s *ast.GenericForStmt) ast.Stmt {
	names := []string{"(next)", "(state)", "(control)"}
	values := locals(s, names, r.exprs(s.Exprs)...)
	s.Exprs = []ast.Expr{variable(s, names[0]), variable(s, names[1]), variable(s, names[2])}
	s.Stmts = r.loop(s, s.Names, s.Stmts, nil)
	return placed(s, &ast.DoBlockStmt{Stmts: []ast.Stmt{values, s}})
}
