name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      image: rust:1-bookworm
      # The tests make namespaces, filter system calls and use io_uring.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - run: git config --global safe.directory '*'
      - run: rustup component add clippy rustfmt && rustup target add aarch64-unknown-linux-gnu
      - run: bash .ci/run
      # The tests have built both tarballs and run them.
      - uses: actions/upload-artifact@v4
        with:
          name: tarballs
          path: dist/*.tar.gz
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: check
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
          gh release upload --clobber "$GITHUB_REF_NAME" ./*.tar.gz
