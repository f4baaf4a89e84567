package talos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	configapi "github.com/siderolabs/talos/pkg/machinery/api/resource/config"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// Config is a node's active machine config.
type Config struct {
	YAML []byte
	// Provider holds the documents that our machinery can read. It is nil if
	// the main one is not among them.
	Provider config.Provider
	// Unread names the kinds of the others, which a newer Talos may have.
	Unread []string
}

// Config reads the active config as bytes: the typed resource would fail as a
// whole on one document that is newer than our machinery.
func (n *Node) Config(ctx context.Context) (Config, error) {
	reply, err := n.raw.Get(ctx, &cosiapi.GetRequest{
		Namespace: configres.NamespaceName, Type: configres.MachineConfigType, Id: configres.ActiveID, Options: &cosiapi.GetOptions{},
	})
	if err != nil {
		return Config{}, failed("read the machine config", err)
	}
	var stored configapi.MachineConfigSpec
	if err := proto.Unmarshal(reply.GetResource().GetSpec().GetProtoSpec(), &stored); err != nil {
		return Config{}, fmt.Errorf("read the machine config: %w", err)
	}
	return parseConfig(stored.GetYamlMarshalled()), nil
}

// parseConfig reads as much of a config as it can.
func parseConfig(text []byte) Config {
	c := Config{YAML: text}
	if whole, err := configloader.NewFromBytes(text); err == nil {
		c.Provider = whole
		return c
	}
	docs, _ := yamltext.Load(text)
	var readable []string
	for _, doc := range docs {
		one := yamltext.Encode(doc)
		if _, err := configloader.NewFromBytes(one); err == nil {
			readable = append(readable, string(one))
		} else if kind := yamltext.Get(doc, "kind"); kind != nil {
			c.Unread = append(c.Unread, kind.Value)
		} else {
			c.Unread = append(c.Unread, "v1alpha1")
		}
	}
	if part, err := configloader.NewFromBytes([]byte(strings.Join(readable, "---\n"))); err == nil && part.RawV1Alpha1() != nil {
		c.Provider = part
	}
	return c
}

// Mode says when a config takes effect.
type Mode = machineapi.ApplyConfigurationRequest_Mode

// The modes that every Talos we know accepts. The zero mode would reboot.
const (
	FirstConfig = machineapi.ApplyConfigurationRequest_AUTO
	Now         = machineapi.ApplyConfigurationRequest_NO_REBOOT
	AtNextBoot  = machineapi.ApplyConfigurationRequest_STAGED
)

// Apply replaces the node's whole config.
func (n *Node) Apply(ctx context.Context, text []byte, mode Mode) error {
	return n.apply(ctx, &machineapi.ApplyConfigurationRequest{Data: text, Mode: mode})
}

// Try gives the node a config that it drops after a while, unless Apply confirms it first.
func (n *Node) Try(ctx context.Context, text []byte, trial time.Duration) error {
	const mode = machineapi.ApplyConfigurationRequest_TRY
	return n.apply(ctx, &machineapi.ApplyConfigurationRequest{Data: text, Mode: mode, TryModeTimeout: durationpb.New(trial)})
}

func (n *Node) apply(ctx context.Context, request *machineapi.ApplyConfigurationRequest) error {
	_, err := n.api.ApplyConfiguration(ctx, request)
	err = failed("apply the config", err)
	if e, ok := errors.AsType[*callError](err); ok {
		// What follows either is unredacted config.
		e.message, _, _ = strings.Cut(e.message, "\ndiff:")
		e.message, _, _ = strings.Cut(e.message, " during decoding:")
	}
	return err
}
