package pveschema

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

const (
	label     = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	storageID = `(?i:[a-z][a-z0-9._-]*[a-z0-9])`
	volumeID  = storageID + `:.+`
	device    = `(ide|sata|scsi|virtio|net|usb|hostpci)\d+`
)

// checkFormat applies one of the server's named validators. The schema only
// names them, so they are restated here; those that a cluster builder has no
// use for accept any value.
func checkFormat(name, value string) error {
	if item, isList := strings.CutSuffix(name, "-list"); isList {
		for _, v := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(",; \t\n\x00", r) }) {
			if err := checkFormat(item, v); err != nil {
				return err
			}
		}
		return nil
	}
	if keys := formatKeys(name); keys != nil {
		return keys.checkString(value)
	}
	if !validFormat(name, value) {
		return fmt.Errorf("%q is not a valid %s", value, name)
	}
	return nil
}

func validFormat(name, value string) bool {
	matches := func(pattern string) bool { return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(value) }
	addr, addrErr := netip.ParseAddr(value)
	prefix, prefixErr := netip.ParsePrefix(value)
	switch name {
	case "pve-node":
		return matches(label)
	case "dns-name":
		return matches(`(` + label + `\.)*` + label)
	case "address":
		return addrErr == nil || validFormat("dns-name", value)
	case "ipv4":
		return addr.Is4()
	case "ipv6":
		return addr.Is6()
	case "CIDR":
		return prefixErr == nil
	case "pve-ipv4-config":
		return value == "dhcp" || value == "manual" || prefix.Addr().Is4()
	case "pve-ipv6-config":
		return value == "dhcp" || value == "manual" || value == "auto" || prefix.Addr().Is6()
	case "mac-addr":
		return matches(`(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){5}`)
	case "pve-vmid":
		return matches(`[1-9]\d{2,8}`)
	case "pve-tag":
		return matches(`(?i)[a-z0-9_][a-z0-9_+.-]*`)
	case "pve-configid":
		return matches(`(?i)[a-z][a-z0-9_-]+`)
	case "pve-poolid":
		return matches(`[\w.-]+(/[\w.-]+){0,2}`)
	case "pve-bridge-id":
		return matches(`[\w.-]+`)
	case "pve-sdn-vnet-id":
		return matches(`(?i)[a-z][a-z0-9]{0,6}[a-z0-9]`)
	case "pve-storage-id":
		return matches(storageID)
	case "pve-storage-content":
		return matches(`images|rootdir|iso|import|vztmpl|backup|snippets|none`)
	case "pve-volume-id":
		return matches(volumeID)
	case "pve-volume-id-or-absolute-path":
		return matches(`/.*|` + volumeID)
	case "pve-volume-id-or-qm-path":
		return matches(`none|cdrom|/.*|` + volumeID)
	case "disk-size":
		return matches(`\d+(\.\d+)?([KMGT](iB)?)?`)
	case "urlencoded":
		return matches(`[-%a-zA-Z0-9_.!~*'()]*`)
	case "pve-qm-bootdev":
		return matches(device)
	case "legacy boot order":
		return matches(`[acdn]{1,4}`)
	case "uuid":
		return matches(`[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`)
	case "base64":
		return matches(`[A-Za-z0-9+/]+={0,2}`)
	}
	return true
}

// formatKeys returns the keys of a named format that is a property string.
func formatKeys(name string) properties {
	key := func(format string) *property {
		return &property{Optional: 1, format: func(value string) error { return checkFormat(format, value) }}
	}
	defaultKey := func(format string) *property {
		p := key(format)
		p.DefaultKey = 1
		return p
	}
	flag := &property{Optional: 1, Type: "boolean"}
	switch name {
	case "pve-qm-boot":
		return properties{"legacy": defaultKey("legacy boot order"), "order": key("pve-qm-bootdev-list")}
	case "pve-qm-ipconfig":
		gw, gw6 := key("ipv4"), key("ipv6")
		gw.Requires, gw6.Requires = "ip", "ip6"
		return properties{"ip": key("pve-ipv4-config"), "gw": gw, "ip6": key("pve-ipv6-config"), "gw6": gw6}
	case "pve-vm-cpu-conf":
		return properties{
			"cputype": defaultKey(""), "flags": key(""), "hidden": flag, "hv-vendor-id": key(""),
			"phys-bits": key(""), "guest-phys-bits": key(""),
		}
	case "pve-qm-smbios1":
		text := key("base64")
		return properties{
			"uuid": key("uuid"), "base64": flag, "serial": text, "manufacturer": text,
			"product": text, "version": text, "sku": text, "family": text,
		}
	}
	return nil
}
