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
