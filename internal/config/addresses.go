package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxHostName = 253 // DNS's limit

// bindAddresses turns Redis's wildcards into addresses that a listener takes.
func bindAddresses(field *[]string) value {
	wildcards := map[string]string{"*": "0.0.0.0", "-*": "-0.0.0.0", "::*": "::", "-::*": "-::"}
	return value{
		accepts: "hosts; `*` and `::*` are all of IPv4 and IPv6",
		list:    true,
		get:     func() string { return strings.Join(*field, " ") },
		set: func(text string) error {
			hosts := strings.Fields(text)
			if len(hosts) == 0 || len(hosts) > maxBindAddresses {
				return fmt.Errorf("give between 1 and %d addresses", maxBindAddresses)
			}
			for i, host := range hosts {
				if address, ok := wildcards[host]; ok {
					hosts[i] = address
				} else if err := checkHost(strings.TrimPrefix(host, "-")); err != nil {
					return err
				}
			}
			*field = hosts
			return nil
		},
	}
}

func primaryAddress(field *string) value {
	return value{
		accepts: "a host and a port",
		list:    true,
		get: func() string {
			host, port, err := net.SplitHostPort(*field)
			if err != nil {
				return ""
			}
			return host + " " + port
		},
		set: func(text string) error {
			words := strings.Fields(text)
			if len(words) == 0 || strings.EqualFold(text, "no one") {
				*field = ""
				return nil
			}
			if len(words) != 2 {
				return refusal("give a host and a port, with a space between them")
			}
			*field = net.JoinHostPort(words[0], words[1])
			return checkAddress(*field)
		},
	}
}

func addressList(field *[]string) value {
	return value{
		accepts: "host:port, separated by commas",
		list:    true,
		get:     func() string { return strings.Join(*field, ",") },
		set: func(text string) error {
			*field = nil
			for address := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
				if err := checkAddress(address); err != nil {
					return err
				}
				*field = append(*field, address)
			}
			return nil
		},
	}
}

func optional(check func(string) error) func(string) error {
	return func(text string) error {
		if text == "" {
			return nil
		}
		return check(text)
	}
}

func checkAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%.80q is not host:port", address)
	}
	if err := checkHost(host); err != nil {
		return err
	}
	return checkPort(port)
}

// checkHost looks only at the form, because a name may resolve later.
func checkHost(host string) error {
	const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	isName := host != "" && len(host) <= maxHostName && strings.Trim(host, nameBytes) == ""
	if _, err := netip.ParseAddr(host); err != nil && !isName {
		return fmt.Errorf("%.80q is not an IP address or a host name", host)
	}
	return nil
}

func checkPort(port string) error {
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return fmt.Errorf("%.80q is not a port between 1 and 65535", port)
	}
	return nil
}

var zoneName = regexp.MustCompile(`^[!-~]{1,64}$`)

func checkZone(zone string) error {
	if !zoneName.MatchString(zone) {
		return errors.New("a zone has 1 to 64 printable characters, and no space")
	}
	return nil
}
