package acl

import "slices"

// redisCategories are in the order of ACL CAT.
var redisCategories = words("keyspace read write set sortedset list hash string bitmap hyperloglog geo stream pubsub " +
	"admin fast slow blocking dangerous connection transaction scripting")

// absentCommands are Valkey's that slotkv may lack. Rules may name them, so that an ACL file can be brought along.
const absentCommands = `failover pfdebug pfselftest restore-asking
	client|import-source script|debug script|show memory|malloc-stats
	cluster|addslots cluster|addslotsrange cluster|bumpepoch cluster|count-failure-reports cluster|delslots cluster|delslotsrange
	cluster|failover cluster|flushslots cluster|forget cluster|links cluster|meet cluster|replicate cluster|reset
	cluster|saveconfig cluster|set-config-epoch cluster|setslot`

func (catalog Catalog) find(name string) *Command {
	if i := slices.IndexFunc(catalog, func(c *Command) bool { return c.Name == name }); i >= 0 {
		return catalog[i]
	}
	return nil
}

// Categories returns the names that may follow "+@", besides "all": Redis's, and then any others that commands have.
func (catalog Catalog) Categories() []string {
	names := slices.Clone(redisCategories)
	for _, c := range catalog {
		for _, name := range c.Categories {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// HasCategory reports whether a name is among Categories.
func (catalog Catalog) HasCategory(name string) bool {
	return slices.Contains(redisCategories, name) || len(catalog.In(name)) > 0
}

// In returns the names of a category's commands.
func (catalog Catalog) In(category string) (names []string) {
	for _, c := range catalog {
		if slices.Contains(c.Categories, category) {
			names = append(names, c.Name)
		}
	}
	return names
}

// MayBeAbsent reports whether a name, in lower case, is that of a command of Valkey's that slotkv may lack.
func MayBeAbsent(name string) bool { return slices.Contains(words(absentCommands), name) }
