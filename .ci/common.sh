# shellcheck shell=bash
# Sourced by the checks, which run from the repository's root.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

# The files that match git pathspecs, including those not yet committed.
project_files() {
    git ls-files --cached --others --exclude-standard -- "$@"
}
