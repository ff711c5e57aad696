#!/usr/bin/env bash
# Builds Bromide, and runs a pipeline on a photograph on this machine's best device.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build
cmake --preset release --log-level=WARNING >/dev/null
cmake --build --preset release --target bromide_cli

bromide=build/release/bin/bromide
picture=build/spotlight.png
echo
"$bromide" run examples/spotlight.pipe -i examples/coffee.png -o "$picture" --check --profile
echo
"$bromide" bench examples/spotlight.pipe -i examples/coffee.png
echo
echo "Compare examples/coffee.png with $picture."
