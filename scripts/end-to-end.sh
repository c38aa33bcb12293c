#!/bin/sh
# end-to-end.sh MODEL prints tokens/s, decoding included, for bin/wasmsample and llama-completion.
# They take turns, and each figure is the median of the rounds. Run it through with-llama.sh.
set -eu

model=${1:?give a GGUF file, as in: make end-to-end MODEL=model.gguf}
rounds=5
PATH=$PATH:$(pkg-config --variable=prefix llama)/bin
results=$(mktemp)
trap 'rm -f "$results"' EXIT

# either PROGRAM ARGUMENT... prints the program's report of one run.
either() {
	{ "$@" --model "$model" --prompt 'Once upon a time' --seed 1 -n 256 --ignore-eos --threads "$(getconf _NPROCESSORS_ONLN)" >/dev/null; } 2>&1 </dev/null
}
ours() { either bin/wasmsample run --raw --context-size 512 "$@" | sed -n 's/.* \([0-9.]*\) tokens\/s.*/\1/p'; }
theirs() {
	either llama-completion --no-conversation --no-warmup --ctx-size 512 "$@" |
		awk -F '[=/]' '/ sampling time =/ { ms += $2 } /: +eval time =/ { printf "%.1f\n", 1000 * $3 / (ms + $2) }'
}

for _ in $(seq $rounds); do
	echo "default chain, llama-completion:$(theirs)"
	echo "default chain, wasmsample:$(ours)"
	echo "default chain, wasmsample --backend-sampling:$(ours --backend-sampling)"
	echo "mirostat 2, llama-completion:$(theirs --mirostat 2)"
	echo "mirostat 2, wasmsample:$(ours --mirostat 2)"
done >"$results"
if grep ':$' "$results" >&2; then
	echo "those runs gave no figure" >&2
	exit 1
fi
LC_ALL=C sort -t : -k 1,1 -k 2,2n "$results" | awk -F : -v n=$rounds '
	{ rate[(NR - 1) % n] = $2 }
	NR % n == 0 { printf "%-46s %6.1f tokens/s (%.1f to %.1f)\n", $1, rate[int(n / 2)], rate[0], rate[n - 1] }'
