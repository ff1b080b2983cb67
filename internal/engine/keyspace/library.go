package keyspace

// AddLibrary writes a function library. It must come before the first Step.
func (c *Snapshot) AddLibrary(code string) { c.saver.Out.Library(code) }
