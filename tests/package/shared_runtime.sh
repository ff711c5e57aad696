#!/usr/bin/env bash
# The shared runtime is small, needs only the C and C++ libraries, and exports just its interface.
# Usage: shared_runtime.sh libbromide_runtime.so MODULE.a
set -euo pipefail
export LC_ALL=C
library=$1 module=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

status=0
refuse() { # Fails if there is any input.
  local lines
  lines=$(cat)
  [ -z "$lines" ] || { printf '%s:\n%s\n' "$1" "$lines"; status=1; }
}

strip -o "$work/stripped.so" "$library"
bytes=$(wc -c <"$work/stripped.so")
echo "stripped: $((bytes / 1024)) KiB"
refuse "It is over 600 KiB" < <([ "$bytes" -le $((600 * 1024)) ] || echo "$bytes bytes")

refuse "It needs other libraries" < <(readelf -d "$library" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' |
  grep -vE '^(libc|libm|libdl|libpthread|libgcc_s|libstdc\+\+|ld-linux.*)\.so')

# The interface is what the runtime module defines outside its internal namespace.
symbols() { nm -C --defined-only "$@" | sed -n 's/^[0-9a-f]* T //p' | sort -u; }
symbols "$module" | grep -v '^bromide::rt::' >"$work/public"
symbols -D "$library" >"$work/exported"
grep -q '^bromide_run$' "$work/exported"
refuse "cmake/runtime.map lacks" < <(comm -23 "$work/public" "$work/exported")
refuse "It exports internals" < <(comm -13 "$work/public" "$work/exported"
  nm -CD --defined-only "$library" | cut -d' ' -f3- | grep -E '^(std::|bromide::rt::|flatbuffers::)')
exit $status
