package settings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/platform/goheap"
)

// applyOptions touches only those that the cluster has set or unset since, so another stays as CONFIG SET has left it.
func (k *Keeper) applyOptions(reconfigure func(config.Config) error) {
	wanted, complaints := k.inForce.Options, k.badOptions
	k.badOptions = map[string]string{}
	names := slices.Concat(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(k.applied)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		option, isSet := wanted[name]
		if option.Version == k.applied[name] {
			continue
		}
		if !isSet {
			option.Value = k.own.Shared(name)
		}
		changed, err := k.Config.WithShared(name, option.Value)
		if err == nil {
			err = goheap.CanGrow(k.Config.BacklogSize, changed.BacklogSize)
		}
		if err == nil {
			k.startedAOF = k.startedAOF || changed.AppendOnly && !k.Config.AppendOnly
			err = reconfigure(changed)
		}
		switch {
		case err != nil:
			k.badOptions[fmt.Sprintf("%.64s", name)] = fmt.Sprintf("%.200v", err)
		case isSet:
			k.applied[name] = option.Version
		default:
			delete(k.applied, name)
		}
	}
	if len(k.badOptions) > 0 && !maps.Equal(k.badOptions, complaints) {
		k.Logger.Warn("cannot apply all of the cluster's options yet", "errors", k.badOptions)
	}
}

// RetryOptions applies those that could not be, as while the node was loading.
func (k *Keeper) RetryOptions() {
	if len(k.badOptions) > 0 {
		k.applyOptions(k.Reconfigure)
	}
}

// OwnConfig returns the options in force, but for those that the cluster has set. They do not belong in a node's file.
func (k *Keeper) OwnConfig() config.Config {
	own := *k.Config
	for name := range k.applied {
		if own.Shared(name) == k.inForce.Options[name].Value {
			own, _ = own.WithShared(name, k.own.Shared(name)) // It has had that value.
		}
	}
	return own
}
