#!/usr/bin/env bash
# Usage: package.sh archive|wheel BINARY
# Packs BINARY into dist/, with the library from DUCKDB_LIB_DIR if that is set. Both formats
# install it as libexec/pintail/ beside bin/, which is where build.rs tells the binary to look.
set -euo pipefail

format=$1
binary=$2
cargo_field() { sed -n "s/^$1 = \"\(.*\)\"/\1/p" Cargo.toml | head -n 1; }
version=$(cargo_field version)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p dist

# Usage: stage BIN_FOLDER PREFIX LICENCE_FOLDER
stage() {
    mkdir -p "$1" "$3"
    cp "$binary" "$1"
    cp LICENSE "$3"
    if [[ -n ${DUCKDB_LIB_DIR:-} ]]; then
        mkdir -p "$2/libexec/pintail"
        cp "$DUCKDB_LIB_DIR"/libduckdb.* "$2/libexec/pintail"
        cp "$DUCKDB_LIB_DIR/LICENSE" "$3/LICENSE-duckdb"
    fi
}

archive() {
    local name
    name=pintail-$version-$(uname -sm | tr 'A-Z ' 'a-z-')
    stage "$scratch/$name/bin" "$scratch/$name" "$scratch/$name"
    cp README.md "$scratch/$name"
    tar -czf "dist/$name.tar.gz" -C "$scratch" "$name"
    echo "dist/$name.tar.gz"
}

# The newest version of glibc that a staged file asks for. Packed relocations came with 2.36.
glibc_needed() {
    find "$scratch"/*.data -type f -exec readelf --version-info --wide {} + |
        sed -n 's/GLIBC_ABI_DT_RELR/GLIBC_2.36/; s/.*Name: GLIBC_\([0-9]*\)\.\([0-9]*\).*/\1_\2/p' |
        sort --version-sort | tail -n 1 | grep . ||
        { echo "error: cannot tell which glibc $binary needs" >&2 && false; }
}

# On macOS, the binary is only known to run on a system as new as the one that linked it.
wheel_platform() {
    local glibc
    if [[ $(uname -s) == Darwin ]]; then
        echo "macosx_$(sw_vers -productVersion | cut -d. -f1)_0_$(uname -m)"
    else
        glibc=$(glibc_needed) && echo "manylinux_${glibc}_$(uname -m)"
    fi
}

# Installers copy a wheel's scripts as they are, so the command is the binary and starts no Python.
wheel() {
    local base=$scratch/pintail_dbt-$version platform
    stage "$base.data/scripts" "$base.data/data" "$base.dist-info/licenses"
    platform=$(wheel_platform)
    cat - README.md >"$base.dist-info/METADATA" <<END
Metadata-Version: 2.4
Name: pintail-dbt
Version: $version
Summary: $(cargo_field description)
License-Expression: $(cargo_field license)
Description-Content-Type: text/markdown

END
    cat >"$base.dist-info/WHEEL" <<END
Wheel-Version: 1.0
Generator: wheel
Root-Is-Purelib: false
Tag: py3-none-$platform
END
    .venv/bin/wheel pack --dest-dir dist "$scratch"
}

case $format in
archive | wheel) "$format" ;;
*) echo "error: the format is archive or wheel, not $format" >&2 && exit 2 ;;
esac
