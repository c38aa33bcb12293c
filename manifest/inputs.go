package manifest

import (
	"context"
	"hash/maphash"
	"slices"
)

// inputs are all that one load read, or failed to. Comparing content, and not times or file events,
// treats alike a write in place, a rename and a flipped link.
type inputs struct {
	readers []func(context.Context) ([]byte, error)
	digests []uint64
}

var digestSeed = maphash.MakeSeed()

func digest(content []byte, err error) uint64 {
	if err != nil {
		return 0
	}
	return maphash.Bytes(digestSeed, content)
}

func (in *inputs) read(ctx context.Context, reader func(context.Context) ([]byte, error)) ([]byte, error) {
	content, err := reader(ctx)
	in.readers, in.digests = append(in.readers, reader), append(in.digests, digest(content, err))
	return content, err
}

// look reads them all again, and reports whether any has changed since the load.
func (in *inputs) look(ctx context.Context) (digests []uint64, changed bool) {
	for _, reader := range in.readers {
		digests = append(digests, digest(reader(ctx)))
	}
	return digests, !slices.Equal(digests, in.digests)
}
