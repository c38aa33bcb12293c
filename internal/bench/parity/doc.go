// Package parity holds the differential test of our stages against llama.cpp's samplers.
// `make parity` runs it at full size, and docs/parity.md gives the method and the results.
package parity
