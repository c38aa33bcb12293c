//go:build wasip1

// A guest that uses much of Go's standard library.
package main

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math"
	"regexp"
	"slices"
)

//go:wasmexport run
func run(seed int32) int64 {
	byName := map[string][]float64{}
	for i := range 500 {
		name := fmt.Sprint("n", (i*int(seed))%37)
		byName[name] = append(byName[name], math.Exp(math.Sin(float64(i))))
		slices.Sort(byName[name])
	}
	texts := make(chan []byte)
	go func() {
		text, _ := json.Marshal(byName)
		texts <- regexp.MustCompile(`(\d)\.(\d+)`).ReplaceAll(text, []byte("$2,$1"))
	}()
	hash := fnv.New64()
	hash.Write(<-texts)
	return int64(hash.Sum64())
}

var records = make([]struct {
	id       int32
	logit, p float32
}, 128_256)

//go:wasmexport scan
func scan(count int32) (best float32) {
	for _, r := range records[:count] {
		if r.logit > best {
			best = r.logit
		}
	}
	return best
}

// The host calls these, which the linter cannot see.
var _, _ = run, scan

func main() {}
