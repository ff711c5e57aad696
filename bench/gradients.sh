#!/usr/bin/env bash
# Times the forward and backward passes of examples, after checking the latter on a small image.
# Integer results become f32, so that they have gradients.
# Usage: bench/gradients.sh [TARGET [EXAMPLE...]]
#   BROMIDE  the command; by default build/release/bin/bromide
set -euo pipefail
cd "$(dirname "$0")/.."
bromide=${BROMIDE:-build/release/bin/bromide}
target=${1:-cuda}
examples=("${@:2}")
[ $# -gt 1 ] || examples=(slice blur unsharp harris bilateral_grid iir_blur conv_layer softmax)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

microseconds() {
  "$bromide" bench "$1" --target "$target" --report "$work/report.json" >/dev/null
  grep -oE '"us_per_run": *[0-9]+' "$work/report.json" | grep -oE '[0-9]+$'
}

printf '%-16s %12s %12s\n' example 'forward, us' 'backward, us'
for name in "${examples[@]}"; do
  sed -E 's/u16/f32/g; s/= u8(_sat)?\(/= f32(/' "examples/$name.pipe" >"$work/forward.pipe"
  "$bromide" backward "$work/forward.pipe" -o "$work/backward.pipe"
  # The same schedule, at a size that the reference evaluator takes in a moment.
  if grep -q '^estimate.* w = ' "$work/backward.pipe"; then
    "$bromide" bench "$work/backward.pipe" --target "$target" --size 203x77 --seconds 0.01 --check \
      >/dev/null
  fi
  forward=$(microseconds "$work/forward.pipe")
  backward=$(microseconds "$work/backward.pipe")
  printf '%-16s %12s %12s\n' "$name" "$forward" "$backward"
done
