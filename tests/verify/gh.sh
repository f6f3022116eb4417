#!/usr/bin/env bash
# Runs the tests that use `gh` with conda-forge's current one, in place of Debian's. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."

prefix=$PWD/target/tools/current-gh
micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge gh >/dev/null
"$prefix/bin/gh" --version
LOOPCTL_TEST_GH=$prefix/bin/gh scripts/test --test cli -- pull_requests:: green:: issues::
