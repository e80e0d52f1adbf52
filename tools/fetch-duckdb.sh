#!/usr/bin/env bash
# Usage: fetch-duckdb.sh PLATFORM FOLDER [CHECKSUMS]
# Puts DuckDB's prebuilt library and its licence in FOLDER, once the pinned checksum matches.
set -euo pipefail

platform=$1
folder=$2
checksums=${3:-$(dirname "$0")/duckdb-checksums.txt}
read -r _ package expected < <(grep "^$platform " "$checksums")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
npm pack --loglevel error --pack-destination "$scratch" "$package" >/dev/null

# Linux has the first command and macOS the second.
read -r actual _ < <(sha256sum "$scratch"/*.tgz 2>/dev/null || shasum -a 256 "$scratch"/*.tgz)
if [[ $actual != "$expected" ]]; then
    echo "error: $package has the SHA-256 $actual, not the pinned $expected" >&2
    exit 1
fi

tar -xzf "$scratch"/*.tgz -C "$scratch"
mkdir -p "$folder"
mv -f "$scratch"/package/libduckdb.* "$scratch/package/LICENSE" "$folder"
