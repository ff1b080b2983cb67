package peers

// AskForAnyType goes before PSYNC. Without it, a Valkey that has a value which Redis 7.2 lacks ends the
// connection and gives no reason; with it, the value comes and the error names its key. Others refuse it.
func (c *Conn) AskForAnyType() { _, _ = c.Ask("REPLCONF", "version", "9.0.0") }
