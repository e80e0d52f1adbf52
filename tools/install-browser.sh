#!/usr/bin/env bash
# Installs Chromium for the docs page's tests, unless a browser that they can drive is on PATH.
set -euo pipefail

for name in google-chrome chromium chromium-browser; do
    command -v "$name" >/dev/null && exit 0
done

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

echo "Installing Chromium, which the docs page's tests need" >&2
if ! {
    command -v apt-get >/dev/null &&
        as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium
}; then
    # The other tests are still worth running.
    echo "warning: could not install it; those tests fail until chromium or google-chrome is on PATH" >&2
fi
