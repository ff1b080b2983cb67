package config

import (
	"errors"
	"regexp"
)

var zoneName = regexp.MustCompile(`^[!-~]{1,64}$`)

func checkZone(zone string) error {
	if !zoneName.MatchString(zone) {
		return errors.New("a zone has 1 to 64 printable characters, and no space")
	}
	return nil
}
