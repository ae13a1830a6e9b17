# shellcheck shell=bash
# Sourced by the other scripts: strict mode, the repository as the working directory, and a PATH that
# has what tools/setup installs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
prefix=$HOME/.local/share/bimap
PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH:$prefix/bin
