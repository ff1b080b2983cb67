// Package engine embeds slotkv's data engine.
package engine
