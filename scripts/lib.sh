#!/bin/sh
# lib.sh LIBDIR INCLUDEDIR builds the C library. Run it through with-llama.sh.
set -eu

linking=
if [ "$(uname)" = Linux ]; then
	linking="-extldflags \"'-Wl,-soname,libwasmsample.so,--version-script,$PWD/capi/exports.map'\""
fi
mkdir -p "$1" "$2"
go build -trimpath -buildmode=c-shared -ldflags "$linking" -o "$1/libwasmsample.so" ./capi
rm "$1/libwasmsample.h" # cgo's own
cp capi/libwasmsample.h "$2/"
