package lua

import (
	"math"
	"strconv"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

func (r *rewriter) exprs(list []ast.Expr) []ast.Expr {
	for i, e := range list {
		list[i] = r.expr(e)
	}
	return list
}

func (r *rewriter) expr(e ast.Expr) ast.Expr {
	if e == nil || !r.descend(e) {
		return e
	}
	defer func() { r.depth-- }()
	switch e := e.(type) {
	case *ast.NumberExpr:
		return r.number(e)
	case *ast.StringExpr:
		r.constant(e, e.Value)
	case *ast.IdentExpr:
		r.constant(e, e.Value)
	case *ast.Comma3Expr:
		if r.functions == 0 {
			r.usesVarargs = true
		}
	case *ast.AttrGetExpr:
		if name := r.libraryMember(e); name != "" {
			return variable(e, name)
		}
		e.Object, e.Key = r.expr(e.Object), r.expr(e.Key)
	case *ast.TableExpr:
		return r.table(e)
	case *ast.FuncCallExpr:
		r.constant(e, e.Method)
		e.Func, e.Receiver, e.Args = r.expr(e.Func), r.expr(e.Receiver), r.exprs(e.Args)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.StringConcatOpExpr:
		return operation(e, opConcat, r.exprs(concatenated(e))...)
	case *ast.ArithmeticOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
		if e.Operator == "%" {
			return operation(e, opModulo, e.Lhs, e.Rhs)
		}
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryLenOpExpr:
		return operation(e, opLength, r.expr(e.Expr))
	case *ast.FunctionExpr:
		r.function(e)
	}
	return e
}

// number spells a literal so that gopher-lua reads it right. It takes 0010 for octal, and 1e999 for NaN.
func (r *rewriter) number(e *ast.NumberExpr) ast.Expr {
	n, ok := ParseNumber(e.Value)
	if !ok {
		r.fail(e, "malformed number near '"+e.Value+"'")
	}
	e.Value = strconv.FormatFloat(n, 'e', -1, 64)
	if math.IsInf(n, 0) {
		e.Value = "inf"
	}
	r.constant(e, e.Value)
	return e
}

// libraryMember returns the name under which env has something like math.floor, or "". That spares
// the look-ups through a read-only table.
func (r *rewriter) libraryMember(e *ast.AttrGetExpr) string {
	library, named := e.Object.(*ast.IdentExpr)
	member, constant := e.Key.(*ast.StringExpr)
	if !named || !constant || r.scope[library.Value] > 0 {
		return ""
	}
	if name := library.Value + "." + member.Value; r.vm.env.RawGetString(name) != Nil {
		return name
	}
	return ""
}

func concatenated(e ast.Expr) (operands []ast.Expr) {
	for {
		link, ok := e.(*ast.StringConcatOpExpr)
		if !ok {
			return append(operands, e)
		}
		operands, e = append(operands, link.Lhs), link.Rhs
	}
}

// table mends a constructor. gopher-lua stores items in batches, and loses count if anything but
// another plain item follows a full batch, if there are very many, or if a keyed call comes last.
func (r *rewriter) table(e *ast.TableExpr) ast.Expr {
	const mostBatches = 511
	items := 0
	for _, field := range e.Fields {
		field.Key, field.Value = r.expr(field.Key), r.expr(field.Value)
		if field.Key == nil {
			items++
		} else {
			single(field.Value)
		}
	}
	if items < glua.FieldsPerFlush {
		return e
	}
	var rest ast.Expr
	if last := e.Fields[len(e.Fields)-1]; isMultiple(last.Value) {
		rest, e.Fields = last.Value, e.Fields[:len(e.Fields)-1]
	} else if items == len(e.Fields) && items <= mostBatches*glua.FieldsPerFlush {
		return e
	}
	items = 0
	index := func() ast.Expr {
		items++
		return r.number(placed(e, &ast.NumberExpr{Value: strconv.Itoa(items)}))
	}
	for _, field := range e.Fields {
		if field.Key == nil {
			field.Key = index()
		}
	}
	if rest == nil {
		return e
	}
	extend := operation(e, opExtend, e, index())
	extend.Args = append(extend.Args, rest)
	return extend
}

func (r *rewriter) function(e *ast.FunctionExpr) {
	defer r.forget(len(r.declared))
	r.declare(e.ParList.Names...)
	if e.ParList.HasVargs {
		r.declare("arg")
	}
	r.functions++
	r.closures++
	e.Stmts = append([]ast.Stmt{step(e)}, r.block(e.Stmts)...)
	r.functions--
}
