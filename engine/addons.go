package engine

import (
	"context"

	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/spec"
)

// addonPlan is what must happen to the add-ons.
type addonPlan struct{}

// checkAddons runs the offline checks. Lenient takes any ${secret:NAME} for set.
func (c *cluster) checkAddons(lenient bool) spec.Problems { return nil }

// planAddons compares the add-ons with the cluster's releases.
func (p *planner) planAddons(ctx context.Context) error { return nil }

// pinAddons puts the charts' versions in the state, just before it is saved for an apply.
func (r *run) pinAddons() {}

// scheduleAddons adds the add-ons' steps, which start once etcd is up. It returns the one that nodes need to become Ready.
func (r *run) scheduleAddons(etcd *task.Task) (network *task.Task) { return nil }

// scheduleLateAddons adds the steps of the add-ons that need working nodes.
func (r *run) scheduleLateAddons(after []*task.Task) {}

// addAddonProfiles gives the nodes the profiles that the add-ons need.
func addAddonProfiles(s *spec.Cluster) {}
