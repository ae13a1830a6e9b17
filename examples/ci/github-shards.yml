# As github.yml, with the modules spread over four jobs. Only the last job gates.
name: bimap in shards

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: ./third_party/bimap
        with:
          arguments: verify --shard ${{ matrix.shard }}/${{ strategy.job-total }} --report-only
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: bimap-out

  verify:
    needs: shard
    # A job that is skipped counts as passed, so this one runs even if a shard has failed.
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
      - uses: ./third_party/bimap
        with:
          arguments: merge shards/*/report.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: bimap
          path: bimap-out
