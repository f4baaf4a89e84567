package talos

import (
	"context"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

// ProviderID is what the node's cloud calls its server, as in hcloud://42. It is empty elsewhere.
func (n *Node) ProviderID(ctx context.Context) (string, error) {
	meta, err := safe.StateGetByID[*runtime.PlatformMetadata](ctx, n.state, runtime.PlatformMetadataID)
	if state.IsNotFoundError(err) {
		return "", nil
	} else if err != nil {
		return "", failed("read the machine's platform", err)
	}
	return meta.TypedSpec().ProviderID, nil
}

// RestartKubelet makes the kubelet register its Node, which it does only as it starts. Pods keep running.
func (n *Node) RestartKubelet(ctx context.Context) error {
	_, err := n.api.ServiceRestart(ctx, &machineapi.ServiceRestartRequest{Id: "kubelet"})
	return failed("restart the kubelet", err)
}
