package talhelper

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// hasDocuments says whether network settings are documents of their own.
func (r *reader) hasDocuments() bool { return release.Minor(string(r.Contract)) >= 12 }

// network writes a node's name, resolvers and links, in the main document through put and as the documents that it returns.
func (r *reader) network(e entry, put func(path string, value *yaml.Node)) (docs []*yaml.Node) {
	var hostname *yaml.Node
	if !isTrue(e.own, "ignoreHostname") {
		hostname = get(e.own, "hostname")
	}
	noSearch := when(isTrue(e.get("disableSearchDomain")), "true")
	var devices []*yaml.Node
	for _, device := range items(e.get("networkInterfaces")) {
		if text(device, "dhcp") == "false" { // which is the default
			device = without(device, "dhcp")
		}
		devices = append(devices, device)
	}
	if !r.hasDocuments() {
		put("machine.network.hostname", hostname)
		put("machine.network.nameservers", e.get("nameservers"))
		put("machine.network.disableSearchDomain", noSearch)
		put("machine.network.interfaces", list(devices...))
		return nil
	}
	if hostname != nil {
		docs = append(docs, document("HostnameConfig", set(set(nil, "hostname", hostname), "auto", str("off"))))
	}
	docs = append(docs, document("ResolverConfig", set(set(nil, "nameservers", addresses(e.get("nameservers"))), "searchDomains.disableDefault", noSearch)))
	// Talos still reads the entries as they are, so only plain ones, which may become our own fields, are rewritten.
	if slices.ContainsFunc(devices, func(device *yaml.Node) bool { return !isPlain(device) }) {
		put("machine.network.interfaces", list(devices...))
		if r.mentionsAlias() {
			const fix = "name the link there as the node does"
			r.warn(devices[0], fix, "a patch names a link ethSel, but these interfaces are kept in their old form, which gives no such name")
		}
		return docs
	}
	selected := 0
	for _, device := range devices {
		name := text(device, "interface")
		if mac := macOf(device); mac != "" {
			if name == "" {
				name = fmt.Sprint(map[bool]string{false: "net", true: "ethSel"}[r.mentionsAlias()], selected)
				selected++
			}
			docs = append(docs, document("LinkAliasConfig", set(named(name), "selector.match", str(fmt.Sprintf("mac(link.permanent_addr) == %q", mac)))))
		}
		docs = append(docs, link(name, device)...)
	}
	return docs
}

// mentionsAlias reports whether a patch relies on the names that talhelper gives to selected links.
func (r *reader) mentionsAlias() bool {
	for _, f := range r.opened {
		if f != nil && strings.Contains(string(f.text), "ethSel") {
			return true
		}
	}
	return false
}

func named(name string) *yaml.Node { return set(nil, "name", str(name)) }

func addresses(bare *yaml.Node) *yaml.Node {
	var wrapped []*yaml.Node
	for _, address := range items(bare) {
		wrapped = append(wrapped, set(nil, "address", address))
	}
	return list(wrapped...)
}

// macOf gives the one MAC by which an entry selects its link, if that is all it selects by.
func macOf(device *yaml.Node) string {
	selector := get(device, "deviceSelector")
	if selector == nil || len(selector.Content) != 2 {
		return ""
	}
	mac, _ := net.ParseMAC(text(selector, "hardwareAddr") + text(selector, "permanentAddr"))
	return mac.String()
}

func isPlain(device *yaml.Node) bool {
	only := func(n *yaml.Node, keys ...string) bool { return n == nil || len(without(n, keys...).Content) == 0 }
	return only(device, "interface", "deviceSelector", "addresses", "routes", "mtu", "dhcp", "vip") && only(get(device, "vip"), "ip") &&
		(macOf(device) != "" || (get(device, "deviceSelector") == nil && text(device, "interface") != "")) &&
		!slices.ContainsFunc(texts(device, "addresses"), func(address string) bool { return !strings.Contains(address, "/") })
}

func link(name string, device *yaml.Node) (docs []*yaml.Node) {
	var routes []*yaml.Node
	for _, route := range items(device, "routes") {
		to := get(route, "network")
		if route = without(yamltext.Expand(route), "network"); to != nil && !strings.HasSuffix(to.Value, "/0") {
			route = set(route, "destination", to)
		}
		routes = append(routes, route)
	}
	if fields := set(set(set(nil, "mtu", get(device, "mtu")), "addresses", addresses(get(device, "addresses"))), "routes", list(routes...)); fields != nil {
		docs = append(docs, document("LinkConfig", set(fields, "name", str(name))))
	}
	if isTrue(device, "dhcp") {
		docs = append(docs, document("DHCPv4Config", named(name)))
	}
	if vip := text(device, "vip", "ip"); vip != "" {
		docs = append(docs, document("Layer2VIPConfig", set(named(vip), "link", str(name))))
	}
	return docs
}
