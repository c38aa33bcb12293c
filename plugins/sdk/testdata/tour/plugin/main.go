// The tour, as a plugin.
package main

import (
	"github.com/wasmsample/wasmsample/plugins/sdk"
	"github.com/wasmsample/wasmsample/plugins/sdk/testdata/tour"
)

func init() { sdk.Register("tour", new(tour.Sampler)) }
func main() {}
