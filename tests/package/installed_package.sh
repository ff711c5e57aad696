#!/usr/bin/env bash
# Installs a build, moves it, and builds and runs a C project against it outside the checkout.
# Usage: installed_package.sh BUILD_FOLDER
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BROMIDE_CACHE_DIR=$work/cache

cmake --install "$1" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/prefix"
cp -r "$(dirname "$0")/consumer" "$work/my project"
cd "$work/my project"

write_table() { # A .npy file of two bytes, given as printf escapes.
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n%b' \
    "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }" "$1" >table.npy
}
expect() {
  local want=$1 got
  shift
  got=$("$@")
  [ "$got" = "$want" ] || { echo "$* printed '$got', not '$want'"; exit 1; }
}

write_table '\x00\x64'
cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build build
"$work/prefix/bin/bromide" compile brighten.pipe --target cpu -o brighten.bundle
expect "3 106 9 112" build/from_bundle brighten.bundle
expect "3 106 9 112" build/from_library

cmake --build build | grep "no work to do"
write_table '\x01\x02'
cmake --build build
expect "4 8 10 14" build/from_library
sed -i 's/\* gain/* gain * 2/' brighten.pipe
cmake --build build
expect "7 14 19 26" build/from_library
