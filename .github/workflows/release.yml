name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: rustup update stable
      # As root, since some tests need namespaces of their own.
      - run: sudo --preserve-env env "PATH=$PATH" scripts/test --locked

  # The other topics need Linux's namespaces, or servers that scripts/test installs with apt-get.
  test-macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v6
      - run: rustup update stable && brew install flock
      - run: cargo test --locked --bin loopctl
      - run: >-
          cargo test --locked --test cli --
          without_subreaper:: generate:: reference:: stop_glob:: merging:: worktrees:: --skip postgres
        env:
          # The default is behind a link, and too long for a socket's path.
          TMPDIR: /private/tmp

  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup update stable && rustup target add "$TARGET"
      - run: scripts/package
      - run: tests/verify/packages.sh
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: target/packages

  publish:
    if: github.ref_type == 'tag'
    needs: [test, test-macos, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
