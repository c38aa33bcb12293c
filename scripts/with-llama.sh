#!/bin/sh
# Runs a command with Go set up to build against llama.cpp, or without it if there is none.
#
#   with-llama.sh COMMAND...            use a llama.cpp that pkg-config finds, or the cached one
#   with-llama.sh --install COMMAND...  failing those, fetch conda-forge's into the cache
#   with-llama.sh --pinned COMMAND...   use conda-forge's and no other
#
# The command gets LLAMA_LIBDIR if there is a llama.cpp, and LLAMA_CACHED if it is the cached one.
set -eu

release=9222
case $(uname) in
Darwin) user_cache=$HOME/Library/Caches ;;
*) user_cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
prefix=${WASMSAMPLE_CACHE:-$user_cache/wasmsample}/llama.cpp-$release

mode=
case $1 in --install | --pinned) mode=$1 && shift ;; esac

say() { echo "$*" >&2; }

# Exports the settings for the llama.cpp that pkg-config finds, if the bindings compile against it.
use_found() {
	libdir=$("${PKG_CONFIG:-pkg-config}" --variable=libdir llama 2>/dev/null) || return 1
	ldflags="${CGO_LDFLAGS:-} '-Wl,-rpath,$libdir'"
	if ! problem=$(CGO_ENABLED=1 CGO_LDFLAGS=$ldflags go build -trimpath -tags llama ./llama 2>&1); then
		say "The llama.cpp in $libdir cannot be used; it takes a C compiler, and a release near b$release:"
		say "$problem" 2>&1 | head -n 5 >&2
		return 1
	fi
	export CGO_ENABLED=1 CGO_LDFLAGS="$ldflags" GOFLAGS="${GOFLAGS:-} -tags=llama"
	export LLAMA_LIBDIR="$libdir" PATH="$PATH:$libdir/../bin"
}

use_cached() {
	[ -e "$prefix/.complete" ] || return 1
	export PKG_CONFIG="$prefix/bin/pkg-config" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
	use_found && export LLAMA_CACHED="$prefix"
}

fetch() {
	[ -n "$mode" ] && [ ! -e "$prefix/.complete" ] || return 1
	for tool in micromamba mamba conda; do
		command -v $tool >/dev/null || continue
		say "Fetching llama.cpp b$release from conda-forge into $prefix (once, about 1 GB)."
		rm -rf "$prefix" # what an interrupted attempt left
		if $tool create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
			"llama.cpp=$release=cpu*" pkg-config >&2; then
			touch "$prefix/.complete"
			return
		fi
	done
	return 1
}

if ! { { [ "$mode" != --pinned ] && use_found; } || use_cached || { fetch && use_cached; }; }; then
	if [ -z "$mode" ]; then
		say "Going on without llama.cpp; 'make build' fetches it."
	else
		say "llama.cpp is not available. To get it, do one of these and run make again:"
		say "  - put micromamba, mamba or conda on PATH, with conda-forge in reach"
		say "  - install llama.cpp where pkg-config finds llama.pc, or set PKG_CONFIG_PATH"
		if [ "$mode" = --pinned ] || [ "${CI:-}" = true ]; then exit 1; fi
		say "Going on without it: everything but decoding a model will work."
	fi
fi
exec "$@"
