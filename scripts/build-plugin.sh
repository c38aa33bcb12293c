#!/bin/sh
# build-plugin.sh PACKAGE FILE builds a Go plugin, to the same bytes on every machine.
set -eu
GOFLAGS='' GOEXPERIMENT='' GOWASM='' CGO_ENABLED=0 GOOS=wasip1 GOARCH=wasm \
	exec go build -trimpath -buildvcs=false -buildmode=c-shared -ldflags='-s -w -buildid=' -o "$2" "$1"
