#!/usr/bin/env bash
# Builds a wheel that carries the libraries that it needs, for Python 3.11 and later.
# Usage: scripts/wheel.sh [FOLDER]   (build/wheels by default)
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:-$checkout/build/wheels}

"$checkout/scripts/setup.sh" wheel
export PATH=$checkout/.venv/bin:$PATH
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$checkout

plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
pip wheel --disable-pip-version-check --no-deps --wheel-dir "$plain" "$checkout"
auditwheel repair --wheel-dir "$folder" "$plain"/*.whl
