#!/bin/sh
# Makes dist/gpu-kit.tar.gz, which runs the GPU check on a machine that has neither Go nor a network.
# It holds our two programs, and the source of llama.cpp to compile there. Run it through with-llama.sh.
set -eu

source=$(scripts/build-llama.sh source)
kit=dist/gpu-kit
rm -rf $kit
mkdir -p $kit/bin $kit/cache/"$(basename "$(dirname "$source")")"
cp -R "$source" $kit/cache/*/
cp scripts/build-llama.sh $kit/bin/
# The programs get no rpath, so they load the llama.cpp that the kit compiles beside them.
CGO_LDFLAGS='' go build -tags llama -trimpath -ldflags "-s -X main.release=${VERSION:-}" -o $kit/bin/ \
	./cmd/wasmsample ./internal/bench/gpucheck
cat >$kit/check <<'SCRIPT'
#!/bin/sh
set -eu
kit=$(cd "$(dirname "$0")" && pwd)
prefix=$(WASMSAMPLE_CACHE=${WASMSAMPLE_CACHE:-$kit/cache} "$kit/bin/build-llama.sh" native)
LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$kit/bin/gpucheck" "$kit/bin/wasmsample"
SCRIPT
chmod +x $kit/check
tar -C dist -czf $kit.tar.gz gpu-kit
rm -rf $kit
echo $kit.tar.gz
