//go:build !invariants

package arena

// Invariants turns on costly self-checks: bounds of blocks, and poison in free memory.
const Invariants = false
