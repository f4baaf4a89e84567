package hetzner

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	hostName   = regexp.MustCompile(`(?i)^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)
	volumeName = regexp.MustCompile(`(?i)^[a-z0-9]([\w.-]{0,62}[a-z0-9])?$`)
)

func checkName(kind, name string) error {
	switch {
	case kind == "server" && !hostName.MatchString(name):
		return invalid("name", "Name must be a valid hostname.")
	case kind == "volume" && !volumeName.MatchString(name):
		return invalid("name", "Name must be at most 64 letters, digits, dashes, underscores and dots, with a letter or digit at each end.")
	case name == "" || len(name) > 128:
		return invalid("name", "Length must be between 1 and 128.")
	}
	return nil
}

// checkLabels applies Kubernetes' syntax, which Hetzner shares.
func checkLabels(set *map[string]string) error {
	for key, value := range valueOr(set, nil) {
		switch {
		case strings.HasPrefix(key, "hetzner.cloud/"):
			return invalid("labels", "The prefix hetzner.cloud/ is reserved.")
		case len(validation.IsQualifiedName(key)) > 0:
			return invalid("labels", "Label key %q is not correctly formatted.", key)
		case len(validation.IsValidLabelValue(value)) > 0:
			return invalid("labels", "Label value of %q is not correctly formatted.", key)
		}
	}
	return nil
}

// parseSelector returns a test for a label selector. An empty one selects everything.
func parseSelector(text string) (func(*object) bool, error) {
	selector, err := labels.Parse(text)
	if err != nil || strings.ContainsAny(text, "<>") {
		return nil, invalid("label_selector", "Invalid label selector.")
	}
	return func(o *object) bool { return selector.Matches(labels.Set(o.labels)) }, nil
}

// target names servers for a firewall or a load balancer: one, or those that a selector matches.
type target struct {
	server   *server
	selector string
}

func (t target) covers(s *server) bool {
	if t.selector == "" {
		return t.server == s
	}
	selects, err := parseSelector(t.selector)
	return err == nil && selects(&s.object)
}

type idRef struct {
	ID int64 `json:"id"`
}

type selectorRef struct {
	Selector string `json:"selector"`
}

// targetRef is a target on the wire.
type targetRef struct {
	Type          string       `json:"type"`
	Server        *idRef       `json:"server,omitempty"`
	LabelSelector *selectorRef `json:"label_selector,omitempty"`
}

func (t target) ref() targetRef {
	if t.selector == "" {
		return targetRef{Type: "server", Server: &idRef{t.server.id}}
	}
	return targetRef{Type: "label_selector", LabelSelector: &selectorRef{t.selector}}
}

func (c *Cloud) target(ref targetRef) (t target, err error) {
	switch {
	case ref.Type == "server" && ref.Server != nil:
		t.server, err = c.servers.get(ref.Server.ID)
	case ref.Type == "label_selector" && ref.LabelSelector != nil && ref.LabelSelector.Selector != "":
		t.selector = ref.LabelSelector.Selector
		_, err = parseSelector(t.selector)
	case ref.Type == "ip":
		err = refuse("ip_not_owned", "the IP is not owned by the project's owner")
	default:
		err = invalid("type", "Must be server or label_selector, with the field of that name.")
	}
	return t, err
}
