#!/usr/bin/env bash
# Jobs in a repository that keeps its refs in a reftable. Needs git 2.45 or later, which Debian 12 lacks.
#
# LOOPCTL names a binary to test in place of a debug build.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ -n ${LOOPCTL:-} ]] || cargo build --quiet
loopctl=$(realpath "${LOOPCTL:-${CARGO_TARGET_DIR:-target}/debug/loopctl}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!XDG_@}" "${!LOOPCTL_@}"
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1
git config --global user.name test
git config --global user.email test@example.invalid

# project NAME AGENT: a repository whose branch `other` conflicts with `main`, and a job with a worktree.
project() {
    git init --quiet --ref-format=reftable --initial-branch=main "$scratch/$1"
    cd "$scratch/$1"
    printf "%s\n" "git.worktree = true" "stop.glob = 'DONE'" "limits.max_iterations = 2" "agent.command = '$2'" >loop.toml
    git add . && git commit -qm Start
    git switch -qc other && echo theirs >file && git add . && git commit -qm Theirs --author='other <other@example.invalid>'
    git switch -q main && echo ours >file && git add . && git commit -qm Ours
}

project picking 'git cherry-pick other; echo both > file; git add file; touch DONE'
if timeout 60 "$loopctl" run >log 2>&1 || ! grep -q 'cherry-pick is in progress' log; then
    cat log >&2
    exit 1
fi
echo "ok     work does not land in the middle of a cherry-pick"

# shellcheck disable=SC2016 # for the agent's shell
project locked 'touch DONE "$LOOPCTL_CHECKOUT/.git/reftable/tables.list.lock"'
if ! { timeout 60 "$loopctl" run && "$loopctl" land && "$loopctl" rm --yes; } >log 2>&1; then
    cat log >&2
    exit 1
fi
[[ -e DONE && -z $(git for-each-ref refs/loopctl) ]]
echo "ok     a lock that a killed git has left is removed"
