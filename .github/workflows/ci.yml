name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      # Pinned, because each release of the compiler brings new lints.
      image: rust:1.95.0-bookworm
      # The tests make namespaces, filter system calls and use io_uring.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          # A test installs from the repository, which cargo can't do from a shallow one.
          fetch-depth: 0
      - run: git config --global safe.directory '*'
      - run: rustup component add clippy rustfmt && rustup target add aarch64-unknown-linux-gnu
      - run: bash .ci/run
      # The tests have built both tarballs and run them.
      - uses: actions/upload-artifact@v4
        with:
          name: tarballs
          path: |
            dist/*.tar.*
            dist/*.deb
          if-no-files-found: error

  oldest-rust:
    runs-on: ubuntu-latest
    # The rust-version of Cargo.toml.
    container: rust:1.89.0-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked --all-targets

  release:
    if: github.ref_type == 'tag'
    needs: [check, oldest-rust]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: tarballs
      - run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --generate-notes
          gh release upload --clobber "$GITHUB_REF_NAME" ./*.tar.* ./*.deb
