# Builds the seven binaries into one tarball, and uploads it as a workflow artifact. Nothing is published. Each binary
# is built on its target platform, and smoke-tested there with `npm start`.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  # The minimum macOS version that Node 20 supports.
  MACOSX_DEPLOYMENT_TARGET: "11.0"

jobs:
  binary:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # AlmaLinux 8 has glibc 2.28, the minimum that Node 20 supports. Rust resolves the newer posix_spawn functions
        # at load time, so this build does not fall back to `fork` on a newer glibc.
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04, image: "almalinux:8" }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm, image: "almalinux:8" }
          - { platform: linux-x64-musl, runner: ubuntu-24.04, image: "node:22-alpine" }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm, image: "node:22-alpine" }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64, runner: windows-2025 }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Uses `docker run` instead of the job's `container` key, because actions cannot run in Alpine on arm64.
      - name: Build in a container
        if: matrix.image
        env:
          IMAGE: ${{ matrix.image }}
        run: docker run --rm --env RUSTUP_TOOLCHAIN --volume "$PWD:/src" --workdir /src "$IMAGE" sh scripts/build-in-container.sh

      - uses: actions/setup-node@v5
        if: ${{ !matrix.image }}
        with:
          node-version: 22
      - name: Build on the runner
        if: ${{ !matrix.image }}
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          npm start

      - uses: actions/upload-artifact@v5
        with:
          name: binary-${{ matrix.platform }}
          path: native/${{ matrix.platform }}-*.node
          if-no-files-found: error

  tarball:
    needs: binary
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          path: native
          merge-multiple: true

      - name: Pack
        run: |
          npm run build -- --without-addon
          npm pack --ignore-scripts
          test "$(tar --list --file ./*.tgz | grep --count '\.node$')" = 7

      - name: Run a session from the tarball
        run: |
          npm install --prefix "$RUNNER_TEMP/smoke-test" --ignore-scripts "$PWD"/*.tgz
          cp examples/tour.mjs "$RUNNER_TEMP/smoke-test"
          node "$RUNNER_TEMP/smoke-test/tour.mjs"

      - uses: actions/upload-artifact@v5
        with:
          name: tarball
          path: "*.tgz"
          if-no-files-found: error
