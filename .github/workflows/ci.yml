name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
      - run: cargo bench --locked -p sain-guard
      - uses: actions/upload-artifact@v4
        with:
          name: guard
          path: target/guard.json

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      # The manual's examples find their data through a link.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 test --locked

  track:
    needs: check
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: guard
      - uses: actions/cache@v4
        with:
          path: history
          key: benchmarks-${{ github.run_id }}
          restore-keys: benchmarks-
      - uses: benchmark-action/github-action-benchmark@v1
        with:
          tool: customBiggerIsBetter
          output-file-path: guard.json
          external-data-json-path: history/benchmarks.json
          summary-always: true
