// Package lua is an interpreter of Lua 5.1 as Redis's scripts know it. Package script adds the table redis, and
// lualib cjson and its kin.
//
//	source ─► lexer ─► compiler ─► instructions ─► execute
//
// The compiler makes one pass and builds no tree, so its time and memory are linear in the source. Its output is
// for a register machine: a function's locals and temporaries are a window of its thread's stack. execute has the
// common case of each instruction inline, and leaves coercions, metamethods and errors to operators.go.
//
// A [Value] is two words, so numbers and strings need no box. A [Table] has an array part and a hash part, laid
// out by Lua's rules, because scripts can see the layout: in the order of pairs and cjson.encode, and in # of a
// table with holes.
//
// Calls between Lua functions, pcall and yield use no Go stack. An error is a Go panic that the innermost
// interpreter with a pcall among its frames recovers. Any other panic passes through untouched.
//
// All objects are Go's, so a mistake here cannot free one that is in use. A run that can leave nothing behind takes
// its first objects from a region, which the next run uses again: a usual script makes no garbage at all. Every
// allocation is counted. When the count reaches the limit, a census walks what is still reachable, and either
// corrects the count or stops the script. The census also empties weak tables.
//
// A [VM] is shared by many scripts, so its globals and libraries are read-only. Nothing in it reaches the system.
// Loops, calls, allocations and library functions count steps. Every thousand steps the VM calls Interrupt, by
// which a busy script lets the node answer and can be killed.
package lua
