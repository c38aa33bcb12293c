#!/bin/sh
# install.sh PREFIX builds PREFIX/bin/wasmsample and the C library. Run it through with-llama.sh.
# A llama.cpp from the cache is copied to PREFIX/lib/wasmsample, so that the cache can be cleared.
set -eu

prefix=$1
libraries=$prefix/lib/wasmsample
mkdir -p "$prefix/bin"

build() {
	go build -trimpath -ldflags "-s -X main.release=${VERSION:-}" -o "$prefix/bin/wasmsample" ./cmd/wasmsample
	if [ "$(go env CGO_ENABLED)" = 1 ]; then scripts/lib.sh "$prefix/lib" "$prefix/include"; fi
	scripts/licences.sh "$libraries/licences" ./cmd/wasmsample
}

# bundle_openmp copies GCC's OpenMP runtime, which a system without a compiler usually lacks.
bundle_openmp() {
	openmp=$(ldd "$LLAMA_LIBDIR/libggml-base.so" | sed -n 's/.*libgomp.* => \(.*\) (0x.*/\1/p')
	[ -n "$openmp" ] || return 0
	cp -L "$openmp" "$libraries/"
	mkdir "$libraries/licences/libgomp"
	for licence in /usr/share/doc/libgomp1/copyright /usr/share/common-licenses/GPL-3 \
		/usr/share/licenses/libgcc/COPYING*; do
		if [ -f "$licence" ]; then cp -L "$licence" "$libraries/licences/libgomp/"; fi
	done
}

if [ -z "${LLAMA_CACHED:-}" ] || [ "$(uname)" != Linux ]; then
	if [ -n "${LLAMA_LIBDIR:-}" ]; then
		echo "The installed program needs the llama.cpp in $LLAMA_LIBDIR to stay there." >&2
	fi
	build
	exit
fi

# A back end left by an earlier installation would be loaded beside the new ones.
rm -rf "$libraries"
mkdir -p "$libraries/licences/llama.cpp"
cp -P "$LLAMA_LIBDIR"/lib*.so* "$libraries/"
cp "$LLAMA_CACHED/LICENSE" "$libraries/licences/llama.cpp/"
bundle_openmp
export CGO_LDFLAGS="-Wl,-rpath,\$ORIGIN/../lib/wasmsample"
build
