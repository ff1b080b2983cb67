package main

import (
	"errors"
	"time"
)

type top struct {
	JSON   bool          `name:"json" help:"Print one line of JSON."`
	Window time.Duration `default:"2s" help:"How long to measure."`
	Count  int           `default:"10" help:"How many of each to list, up to 100."`
}

// Validate is called by kong.
func (t top) Validate() error {
	switch {
	case t.Window <= 0:
		return errors.New("--window must be above zero, such as 2s")
	case t.Count < 1 || t.Count > 100:
		return errors.New("--count must be between 1 and 100")
	}
	return nil
}
