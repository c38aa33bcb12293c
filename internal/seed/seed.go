// Package seed reads a seed as people write it.
package seed

import (
	"fmt"
	"math"
	"strconv"
)

// Parse reads a signed or unsigned 64-bit decimal number. An unsigned one above the signed range
// becomes the negative seed with the same bits. 2⁶⁴-1 is refused, since it has the bits of -1, which
// asks for a random seed.
func Parse(text string) (int64, error) {
	if seed, err := strconv.ParseInt(text, 10, 64); err == nil {
		return seed, nil
	}
	if seed, err := strconv.ParseUint(text, 10, 64); err == nil && seed != math.MaxUint64 {
		return int64(seed), nil
	}
	return 0, fmt.Errorf("seed must be a whole number from -2^63 to 2^64-2 (-1 is random), but is %.40q", text)
}
