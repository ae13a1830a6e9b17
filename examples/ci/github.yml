# Copy this to .github/workflows/bimap.yml. It expects bimap as a submodule, in third_party/bimap.
name: bimap

on:
  push:
  pull_request:

permissions:
  contents: read
  security-events: write

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - id: bimap
        uses: ./third_party/bimap
      - if: ${{ !cancelled() && steps.bimap.outputs.verdict != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: bimap
          path: bimap-out
      # Leave this step out if the repository has no code scanning.
      - if: ${{ !cancelled() && steps.bimap.outputs.verdict != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: bimap-out/report.sarif
          category: bimap
