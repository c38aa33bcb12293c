#!/bin/sh
# Makes an archive in dist/ that runs wherever it is unpacked. Run it through with-llama.sh --portable.
set -eu

if [ "$(uname)" != Linux ]; then
	echo "make dist works only on Linux; use make install." >&2
	exit 1
fi
name=wasmsample-$VERSION-$(go env GOOS)-$(go env GOARCH)
rm -rf "dist/$name"
scripts/install.sh "dist/$name"
cp -R README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md LICENSE docs manifests "dist/$name/"
tar -C dist -czf "dist/$name.tar.gz" "$name"
rm -rf "dist/$name"
echo "dist/$name.tar.gz"
