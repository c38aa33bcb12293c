#!/bin/sh
# install.sh PREFIX builds PREFIX/bin/wasmsample and the C library. Run it through with-llama.sh.
# A llama.cpp from the cache is copied to PREFIX/lib/wasmsample, so that the cache can be cleared.
set -eu

prefix=$1
libraries=$prefix/lib/wasmsample
mkdir -p "$prefix/bin"

build() {
	go build -trimpath -ldflags "-X main.release=${VERSION:-}" -o "$prefix/bin/wasmsample" ./cmd/wasmsample
	if [ "$(go env CGO_ENABLED)" = 1 ]; then scripts/lib.sh "$prefix/lib" "$prefix/include"; fi
	scripts/licences.sh "$libraries/licences" ./cmd/wasmsample
}

if [ -z "${LLAMA_CACHED:-}" ] || [ "$(uname)" != Linux ]; then
	build
	exit
fi

# Copies a library, with the licences of the conda package that it came in.
carry() {
	cp -L --remove-destination "$1" "$libraries/"
	grep -l "\"lib/$(basename "$1")\"" "$LLAMA_CACHED"/conda-meta/*.json | while read -r record; do
		licences=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")/info/licenses
		if [ -d "$licences" ]; then cp -RT "$licences" "$libraries/licences/$(basename "$record" .json)"; fi
	done
}

mkdir -p "$libraries/licences"
carry "$LLAMA_LIBDIR/libllama.so.0"
ldd "$LLAMA_LIBDIR/libllama.so.0" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | while read -r library; do
	case $library in "$LLAMA_LIBDIR"/*) carry "$library" ;; esac
done
# MKL opens these when it first multiplies, by the kind of CPU, so ldd does not list them.
for name in 'mkl_core.so.*' 'mkl_intel_lp64.so.*' 'mkl_gnu_thread.so.*' 'mkl_def.*' 'mkl_mc3.*' 'mkl_avx*' 'mkl_vml_*'; do
	for library in "$LLAMA_LIBDIR"/lib$name; do
		if [ -e "$library" ]; then carry "$library"; fi
	done
done
export CGO_LDFLAGS="'-Wl,-rpath-link,$LLAMA_LIBDIR' -Wl,-rpath,\$ORIGIN/../lib/wasmsample"
build
