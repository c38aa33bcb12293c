#!/bin/sh
# lib.sh LIBDIR INCLUDEDIR builds the C library. Run it through with-llama.sh.
set -eu

ldflags=
if [ "$(uname)" = Linux ]; then
	ldflags="-extldflags \"'-Wl,-soname,libwasmsample.so,--version-script,$PWD/capi/exports.map'\""
fi
mkdir -p "$1" "$2"
go build -trimpath -buildmode=c-shared -ldflags "$ldflags" -o "$1/libwasmsample.so" ./capi
rm "$1/libwasmsample.h" # cgo's generated header, which ours replaces
cp capi/libwasmsample.h "$2/"
