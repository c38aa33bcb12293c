#!/bin/sh
# run.sh MANIFEST [FLAG...] streams text from $MODEL, or else from the first default model that can
# be had, or else samples the built-in recording.
set -eu

manifest=$1
shift
wasmsample=bin/wasmsample

# A manifest among the flags takes the place of the default one.
previous=''
for flag; do
	case $previous in -f | --manifest) manifest=$flag ;; esac
	case $flag in --manifest=*) manifest=${flag#*=} ;; esac
	previous=$flag
done

if [ -n "${MODEL:-}" ]; then
	exec $wasmsample run --manifest "$manifest" --model "$MODEL" "$@"
fi
for flag; do
	case $flag in -m* | --model | --model=*) exec $wasmsample run --manifest "$manifest" "$@" ;; esac
done

# The manifest is checked alone first, so that a later failure is the model's.
problem=$($wasmsample manifest check "$manifest" 2>&1) || { echo "$problem" >&2 && exit 1; }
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
seed='' previous=''
for flag; do
	case $previous in -s | --seed) seed=$flag ;; esac
	case $flag in --seed=*) seed=${flag#*=} ;; esac
	previous=$flag
done
exec $wasmsample sample --manifest "$manifest" --text ${seed:+--seed="$seed"}
