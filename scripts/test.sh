#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the tests and the static checks.
# Usage: scripts/test.sh [--asan | --tsan] [--no-lint] [-- CTEST_OPTIONS...]
#   --asan  under AddressSanitizer and UndefinedBehaviorSanitizer; no static checks
#   --tsan  under ThreadSanitizer; no static checks
set -euo pipefail
cd "$(dirname "$0")/.."

preset=dev
lint=true
while [ $# -gt 0 ]; do
  case "$1" in
    --asan | --tsan) preset=${1#--} lint=false ;;
    --no-lint) lint=false ;;
    --) shift; break ;;
    *) sed -n '3,5s/^# //p' scripts/test.sh >&2; exit 2 ;;
  esac
  shift
done

scripts/setup.sh test
cmake --preset "$preset"
cmake --build --preset "$preset" --parallel "$(nproc)"
# Every run starts cold, so that the compilers are tested too.
rm -rf "build/$preset/test-cache"
ctest --preset "$preset" --parallel "$(nproc)" "$@"

# CTest does not count the cases that a test program skips.
log="build/$preset/Testing/Temporary/LastTest.log"
if skipped=$(grep -aE '^\[  SKIPPED \] [^ ]+\.' "$log" | sed 's/ ([0-9]* ms)$//' | sort -u); then
  echo "Skipped on this machine (the reasons are in $log):"
  echo "$skipped"
fi

if $lint; then scripts/lint.sh; fi
