#!/usr/bin/env bash
# Checks format, clang-tidy, layering, ruff and mypy, on the whole project or on the named files.
# Usage: scripts/lint.sh [--jobs N] [--no-tidy] [FILE...]
set -euo pipefail
exec python3 "$(dirname "$0")/lint.py" "$@"
