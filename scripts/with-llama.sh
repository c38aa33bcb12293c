#!/bin/sh
# Runs a command with Go set up to build against llama.cpp, or without it if there is none.
#
#   with-llama.sh COMMAND...                     use a llama.cpp that pkg-config finds, or the cached one
#   with-llama.sh --install COMMAND...           the same, but compile one for this machine if there is none
#   with-llama.sh --install-portable COMMAND...  use one that pkg-config finds, or compile one for any CPU
#   with-llama.sh --portable COMMAND...          always use the one for any CPU, compiling it if necessary
#   with-llama.sh --install-portable COMMAND...  failing the first, compile one for any CPU
#   with-llama.sh --portable COMMAND...          use that for any CPU, and no other
#
# The command gets LLAMA_LIBDIR if there is a llama.cpp, and LLAMA_CACHED if it is a cached one.
set -eu

min_release=1.0
pkg_config=${PKG_CONFIG:-pkg-config}

mode=$1
case $mode in
--install) kind=native && shift ;;
--install-portable | --portable) kind=portable && shift ;;
*) kind='find' ;;
esac

say() { echo "$*" >&2; }

# Go's cache notices neither a new header nor a new answer from pkg-config, but it does notice a flag.
fingerprint() {
	flags=$("$pkg_config" --cflags llama)
	{
		"$pkg_config" --libs llama
		# pkg-config quotes its answer for a shell.
		printf '#include <gguf.h>\n#include <llama.h>\n' | eval "${CC:-cc} $flags -E -dD -x c -" 2>&1
	} | cksum | cut -d ' ' -f 1
}

# Exports the settings for the llama.cpp that pkg-config finds, if the bindings compile against it.
use_found() {
	libdir=$("$pkg_config" --variable=libdir llama 2>/dev/null) || return 1
	libdir=$(echo "$libdir" | sed 's/\\ / /g') # pkg-config escapes spaces
	if [ -d "$libdir" ]; then libdir=$(cd "$libdir" && pwd); fi
	if ! "$pkg_config" --atleast-version=$min_release llama; then
		version=$("$pkg_config" --modversion llama)
		say "The llama.cpp in $libdir is not used: its version is $version, and $min_release is needed."
		return 1
	fi
	cppflags="${CGO_CPPFLAGS:-} -DLLAMA_FINGERPRINT=$(fingerprint)"
	ldflags="${CGO_LDFLAGS:-} '-Wl,-rpath,$libdir'"
	if ! problem=$(CGO_ENABLED=1 CGO_CPPFLAGS=$cppflags CGO_LDFLAGS=$ldflags \
		go build -trimpath -tags llama ./llama 2>&1); then
		say "The llama.cpp in $libdir is not used, since the bindings do not compile against it:"
		echo "$problem" | grep -v '^go: downloading' | head -n 5 >&2
		return 1
	fi
	export CGO_ENABLED=1 CGO_CPPFLAGS="$cppflags" CGO_LDFLAGS="$ldflags" GOFLAGS="${GOFLAGS:-} -tags=llama"
	export LLAMA_LIBDIR="$libdir" PATH="$PATH:$libdir/../bin"
}

use_cached() {
	if ! command -v "$pkg_config" >/dev/null; then
		say "Building with llama.cpp needs pkg-config."
		return 1
	fi
	prefix=$("$(dirname "$0")/build-llama.sh" $kind) || return 1
	export PKG_CONFIG_PATH="$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
	use_found && export LLAMA_CACHED="$prefix"
}

use_llama() {
	if [ "$mode" != --portable ] && use_found; then
		return 0
	fi
	use_cached
}

if ! use_llama; then
	if [ $kind = find ]; then
		say "Going on without llama.cpp; 'make build' compiles it."
	else
		say "llama.cpp is not available. Fix the problem above," \
			"or install llama.cpp $min_release where pkg-config finds it (docs/install.md)."
		# A portable build, a build for a named GPU and CI are all pointless without llama.cpp.
		if [ "$mode" = --portable ] || [ "${WASMSAMPLE_GPU:-auto}" != auto ] || [ "${CI:-}" = true ]; then exit 1; fi
		say "Going on without it: everything but decoding a model will work."
	fi
fi
exec "$@"
