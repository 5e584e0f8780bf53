#!/bin/sh
# Builds and smoke-tests the Linux binary inside a container image of the release workflow.
set -eu

if command -v apk >/dev/null; then
  apk add --no-cache build-base curl
else
  dnf module enable --assumeyes nodejs:22
  dnf install --assumeyes gcc nodejs npm
fi

curl --proto '=https' --fail --silent --show-error --output /tmp/rustup.sh https://sh.rustup.rs
sh /tmp/rustup.sh -y --profile minimal --default-toolchain "$RUSTUP_TOOLCHAIN"
PATH="$HOME/.cargo/bin:$PATH" npm start
