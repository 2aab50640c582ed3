# Builds and checks the packages of each platform. For a tag, it attaches them to a draft release.
# It uploads nothing to PyPI or npm.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST_VERSION: "1.95.0"
  # scripts/package names this version in the wheel's tag.
  MACOSX_DEPLOYMENT_TARGET: "11.0"

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # A program needs the glibc that it was built on, so these are the oldest Linux runners.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal
          rustup default "$RUST_VERSION"
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Make the packages, install each, and run a body in each language
        run: scripts/check-install
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: target/dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      # Two libraries in the PHP engine are under the LGPL, which asks for their source beside the binaries.
      - name: Add PHP's source
        run: |
          source=$(host/compile/php/engine/build.sh source "$RUNNER_TEMP/php")
          cp "$RUNNER_TEMP/php/php.tar.xz" "dist/$(basename "$source").tar.xz"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." dist/* SHA256SUMS
