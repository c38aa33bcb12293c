package manifest

import (
	"context"
	"hash/maphash"
	"slices"
)

// inputs are the files that one load read, or failed to read. They are compared by content, and not by
// time or file event, so that a write in place, a rename and a changed symbolic link all count alike.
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
	in.readers = append(in.readers, reader)
	in.digests = append(in.digests, digest(content, err))
	return content, err
}

// reread reads the inputs again, and reports whether any has changed since the load.
func (in *inputs) reread(ctx context.Context) (digests []uint64, changed bool) {
	for _, reader := range in.readers {
		digests = append(digests, digest(reader(ctx)))
	}
	return digests, !slices.Equal(digests, in.digests)
}
