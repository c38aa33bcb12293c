package generate

import (
	"errors"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
)

const guidance = "guidance"

// IsGuided reports whether a chain has a stage that reads a negative prompt's logits.
func IsGuided(chain *host.Chain) bool {
	return slices.ContainsFunc(chain.Timings(), func(t host.Timing) bool { return t.Name == guidance })
}

// Guide puts a guidance stage before the others.
func Guide(chain *host.Chain, params host.Params) error {
	stage, err := native.New(guidance, params, host.Env{}, 0)
	if err != nil {
		return err
	}
	return PutFirst(chain, stage)
}

// PutFirst adds a stage before the others.
func PutFirst(chain *host.Chain, stage host.Stage) error {
	err := chain.Add(stage)
	for range chain.Len() - 1 {
		first, removeErr := chain.Remove(0)
		err = errors.Join(err, removeErr, chain.Add(first))
	}
	return err
}
