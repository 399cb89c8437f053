#!/bin/bash
# Prints the name under which a program loads a library, or nothing if the library or its header is
# missing: soname.sh HEADER LIBRARIES COMPILER_AND_FLAGS...
set -euo pipefail
header=$1
read -ra libraries <<<"$2"
shift 2

trial=$(mktemp)
trap 'rm -f "$trial"' EXIT
"$@" -include "$header" -x c /dev/null -shared -nostdlib -o "$trial" -Wl,--no-as-needed \
    "${libraries[@]}" 2>/dev/null || exit 0
LC_ALL=C readelf -d "$trial" | awk -F '[][]' '/NEEDED/ && !found++ { print $2 }'
