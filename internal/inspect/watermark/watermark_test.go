package watermark

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBinomialTail(t *testing.T) {
	assert.InEpsilon(t, 11.0/1024, binomialTail(9, 10, 0.5), 1e-12)
	assert.InEpsilon(t, 1-0.75*0.75*0.75, binomialTail(1, 3, 0.25), 1e-12)
	assert.InDelta(t, 0.5, binomialTail(250_000, 1_000_000, 0.25), 1e-3)
}
