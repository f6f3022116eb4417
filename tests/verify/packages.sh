#!/usr/bin/env bash
# Installs each package that `scripts/package` has made, outside the checkout, and runs the example job with it.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
packages=$project/target/packages
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

try() {
    LOOPCTL=$scratch/$2 "$project/examples/manuscript/demo" >log 2>&1 || { cat log && exit 1; }
    echo "ok: $1"
}

python3 -m venv tools
tools/bin/pip install --quiet uv pipx
wheel=$(echo "$packages"/*.whl)

printf '#!/bin/sh\nexec %q --quiet --cache-dir %q --from %q loopctl "$@"\n' "$scratch/tools/bin/uvx" "$scratch/uv" "$wheel" >by-uvx
chmod +x by-uvx
try uvx by-uvx

PIPX_HOME=$scratch/pipx PIPX_BIN_DIR=$scratch/pipx/bin PIPX_MAN_DIR=$scratch/pipx/man tools/bin/pipx install --quiet "$wheel"
try pipx pipx/bin/loopctl

# Offline, since the other platforms' packages are not published.
npm install --silent --offline --ignore-scripts --global --prefix npm "$packages"/*.tgz
try npm npm/bin/loopctl

mkdir tarball
tar --extract --file "$packages"/*.tar.gz --directory tarball --strip-components 1
try tarball tarball/bin/loopctl

if [[ $(uname) == Linux ]]; then
    dpkg --extract "$packages"/*.deb deb
    try deb deb/usr/bin/loopctl
fi
