#!/usr/bin/env bash
# Builds the libFuzzer targets under ASan and UBSan, and runs them one after another.
# Usage: scripts/fuzz.sh [SECONDS [FUZZER...]]   (default: 300 text arrays images bundle onnx)
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-300}
fuzzers=("${@:2}")
[ ${#fuzzers[@]} -gt 0 ] || fuzzers=(text arrays images bundle onnx)

scripts/setup.sh test
cmake --preset dev --log-level=WARNING >/dev/null
cmake --build --preset dev --target fuzz_seeds
cmake --preset fuzz --log-level=WARNING >/dev/null
cmake --build build/fuzz --target "${fuzzers[@]/#/fuzz_}"

corpus=build/fuzz/corpus
build/dev/tests/fuzz/fuzz_seeds "$corpus"
mkdir -p "$corpus/bundle"
cp examples/*.pipe "$corpus/text"
find tests -name '*.bundle' -exec cp {} "$corpus/bundle" \;
mkdir -p "$corpus/onnx"
for model in /usr/share/libonnx-testdata/data/{node,pytorch-*}/*/model.onnx; do
  cp "$model" "$corpus/onnx/$(basename "$(dirname "$model")")"
done
for fuzzer in "${fuzzers[@]}"; do
  log=build/fuzz/$fuzzer.log
  if ! "build/fuzz/tests/fuzz/fuzz_$fuzzer" "$corpus/$fuzzer" -max_total_time="$seconds" \
    -max_len=16384 -timeout=20 -artifact_prefix="build/fuzz/$fuzzer-" >"$log" 2>&1; then
    tail -n 60 "$log"
    exit 1
  fi
  echo "$fuzzer: $(tail -n 1 "$log")"
done
