#!/bin/sh
# run.sh MANIFEST [FLAG...] streams text from $MODEL, or else from the first default model that is
# available. With no model at all, it samples the built-in recording.
set -eu

default_manifest=$1
shift
wasmsample=bin/wasmsample

# flag_value SHORT LONG ARGUMENT... prints the last value that the arguments give a flag, if any.
flag_value() {
	short=$1
	long=$2
	shift 2
	value=''
	previous=''
	for argument; do
		case $previous in "$short" | "$long") value=$argument ;; esac
		case $argument in "$long"=*) value=${argument#*=} ;; esac
		previous=$argument
	done
	printf '%s\n' "$value"
}

manifest=$(flag_value -f --manifest "$@")
manifest=${manifest:-$default_manifest}

if [ -n "${MODEL:-}" ]; then
	exec $wasmsample run --manifest "$manifest" --model "$MODEL" "$@"
fi
for argument; do
	case $argument in -m* | --model | --model=*) exec $wasmsample run --manifest "$manifest" "$@" ;; esac
done

# Check the manifest without a model first, so that a later failure can be blamed on the model.
if ! problem=$($wasmsample manifest check "$manifest" 2>&1); then
	echo "$problem" >&2
	exit 1
fi
if $wasmsample version | grep -q '^llama.cpp: yes'; then
	for model in hf:HuggingFaceTB/SmolLM2-135M-Instruct hf:openai-community/gpt2; do
		if $wasmsample manifest check --model $model manifests/greedy.yaml >/dev/null; then
			exec $wasmsample run --manifest "$manifest" --model $model "$@"
		fi
	done
	echo "No model is available. Reach huggingface.co (or set HF_ENDPOINT), or use: make run MODEL=file.gguf" >&2
fi
if [ "${CI:-}" = true ]; then
	echo "CI must run a real model, not the recording." >&2
	exit 1
fi
echo "Running the same manifest on the built-in recording instead; of the flags, only --seed applies." >&2
seed=$(flag_value -s --seed "$@")
exec $wasmsample sample --manifest "$manifest" --text ${seed:+--seed="$seed"}
