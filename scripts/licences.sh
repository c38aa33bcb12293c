#!/bin/sh
# licences.sh FOLDER PACKAGE copies the licences of Go and of each module that the package links.
set -eu

modules=$(go list -deps -f '{{with .Module}}{{.Path}} {{.Dir}}{{end}}' "$2")
printf 'go %s\n%s\n' "$(go env GOROOT)" "$modules" | sort -u | while read -r module source; do
	for file in "$source"/LICEN[CS]E* "$source"/NOTICE* "$source"/COPYING*; do
		if [ -f "$file" ]; then
			mkdir -p "$1/$module"
			cat "$file" >"$1/$module/${file##*/}" # cp would keep it read-only
		fi
	done
done
