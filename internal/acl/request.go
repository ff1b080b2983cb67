package acl

// A Command is a command or subcommand, as rules know it.
type Command struct {
	ID         int    // its place in the Catalog
	Name       string // such as "get" or "config|get"
	Categories []string
	Parent     *Command
	Container  bool // it has subcommands
	NoAuth     bool // anyone may run it
	UsesDB     bool // it works on the selected database
}

// A Catalog is all commands, by ID. Subcommands follow their parent.
type Catalog []*Command

// A Use is what a command does with a key. The zero Use learns only of the key's existence, type or size.
type Use uint8

// The uses, which may be combined.
const (
	Read Use = 1 << iota
	Write
)

// A Key is a key of a request.
type Key struct {
	Name []byte
	Use  Use
}

// A NamedDB is a database that an argument of a request names.
type NamedDB struct{ Number, Place int }

// A Context is where a request comes from, in the words of ACL LOG.
type Context string

// The contexts.
const (
	TopLevel    Context = "toplevel"
	Transaction Context = "multi"
	Script      Context = "lua"
	// Inquiry is a script asking whether it may run a command. A refusal is no denial.
	Inquiry Context = "inquiry"
)

// A Request is what a command would touch.
type Request struct {
	Command  *Command
	Args     [][]byte
	Keys     []Key
	AnyKey   bool // it may also read keys that it does not name
	Channels [][]byte
	Patterns bool // the channels are patterns
	Context  Context

	DB       int // that is selected
	NamedDBs []NamedDB
	AllDBs   int // how many there are, if it works on all of them
}
