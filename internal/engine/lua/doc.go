// Package lua is Lua 5.1 as Redis's scripts know it. Package script adds the table redis, and lualib cjson and
// its kin.
//
//	source ─► gopher-lua's parser ─► rewriter ─► gopher-lua's compiler and VM
//
// It runs on gopher-lua, which differs from Lua 5.1 in places that scripts can see. Those are mended from
// outside, without a fork: the rewriter turns each syntax tree into one that means the same and that gopher-lua
// gets right, and the standard library, with its patterns and formats, is this package's own.
//
// A [VM] is shared by many scripts, so its globals and libraries are read-only. Nothing in it reaches the
// system. Loops, calls and library functions count steps against a budget. Every few hundred steps the VM calls
// Interrupt, by which a busy script lets the node answer and can be killed, and now and then it checks how much
// memory the script holds.
package lua
