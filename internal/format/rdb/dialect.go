package rdb

// A Dialect is a version of the format. Redis and Valkey share the types up to 21. They number the later ones differently,
// and each refuses the other's newer files.
type Dialect uint8

// The dialects.
const (
	Shared  Dialect = iota // has no deadlines of fields
	Valkey9                // has them as Valkey 9 does
	Redis8                 // has them as Redis does since 7.4
)

var dialects = [...]struct {
	magic   string
	version uint16 // in a payload's footer
}{
	Shared:  {magic, 10},
	Valkey9: {"VALKEY080", firstValkeyVersion},
	Redis8:  {"REDIS0012", 12},
}

// firstValkeyVersion is above all of Redis's.
const firstValkeyVersion = 80

// PadsSize reports whether a server of the dialect spells the size of a listpack's element with a zero in front.
// Redis 8.0 does for the three sizes that just fill their bytes, Valkey 9.1 does not, and neither reads the other's.
func (d Dialect) PadsSize(size int) bool {
	return d == Redis8 && (size == 1<<14-1 || size == 1<<21-1 || size == 1<<28-1)
}
