package spec

import (
	"encoding"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
)

// setScalar reads one word into a field. Its errors, like those of each UnmarshalText, have the form "cause; fix".
func setScalar(v reflect.Value, s string) error {
	switch dst := v.Addr().Interface().(type) {
	case *netip.Addr:
		ip, err := netip.ParseAddr(s)
		if p, perr := parsePrefix(s); perr == nil {
			ip, err = p.Addr(), nil
		}
		if err != nil || ip.Zone() != "" {
			return fmt.Errorf("%q is not an IP address; write it like 192.168.1.1", s)
		}
		*dst = ip.Unmap()
	case *netip.Prefix:
		p, err := parsePrefix(s)
		if err != nil {
			return fmt.Errorf("%q is not a subnet; write it like 192.168.1.0/24", s)
		}
		*dst = p.Masked()
	case encoding.TextUnmarshaler:
		return dst.UnmarshalText([]byte(s))
	case *int:
		n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSuffix(s, ".0"), "_", ""))
		if err != nil {
			return fmt.Errorf("%q is not a whole number; write digits only", s)
		}
		*dst = n
	case *bool:
		on, known := truths[strings.ToLower(s)]
		if !known {
			return fmt.Errorf("%q is neither true nor false; write one of those", s)
		}
		*dst = on
	case *string:
		*dst = s
	default:
		return errors.New("this key cannot be set; remove it")
	}
	return nil
}

var truths = map[string]bool{"true": true, "yes": true, "y": true, "on": true, "1": true, "false": false, "no": false, "n": false, "off": false, "0": false}
