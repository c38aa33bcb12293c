#!/bin/sh
# fuzz.sh DURATION runs each fuzz target in turn, since go test takes only one at a time.
set -eu

grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ target; do
	echo "$target"
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 5s "$(dirname "$file")"
done
