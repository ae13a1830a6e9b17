name: bimap
description: Verifies concurrent C against its requirements, and shows the findings on the run and in the pull request.

inputs:
  arguments:
    description: The command and its options. Words are split at white space and patterns are expanded, but nothing is run as shell code.
    default: verify
  out:
    description: The folder for the reports, from the working directory.
    default: bimap-out
  working-directory:
    description: Where to run bimap.
    default: .

outputs:
  verdict:
    description: pass, fail or inconclusive; empty if no report was written.
    value: ${{ steps.run.outputs.verdict }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        tools/setup build
        hash=$(find Cargo.* build.rs src specs templates tools/setup -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "key=bimap-${ImageOS:-linux}-$(uname -m)-${hash:0:32}" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/bimap/bin" >>"$GITHUB_PATH"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/bimap
        key: ${{ steps.source.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path . --root "$RUNNER_TEMP/bimap" --target-dir "$RUNNER_TEMP/bimap-build"
    # Saved now, since a job that finds a fault never reaches its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/bimap
        key: ${{ steps.source.outputs.key }}
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BIMAP_ARGUMENTS: ${{ inputs.arguments }}
        BIMAP_OUT: ${{ inputs.out }}
      run: exec "$GITHUB_ACTION_PATH/tools/github-step"
