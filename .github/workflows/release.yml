# Builds the binary and the wheel for each system, tries both, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The binary needs a glibc as new as its builder's, so this is the oldest runner.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, binary: rlg }
          - { os: macos-latest, target: aarch64-apple-darwin, binary: rlg }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, binary: rlg.exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: ${{ matrix.binary }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build the binary
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --release --locked --bin rlg --target "$TARGET"
          mkdir -p dist "rlg-$TARGET"
          cp "target/$TARGET/release/$BINARY" README.md LICENSE-* docs/credits.md "rlg-$TARGET"
          if [ "$RUNNER_OS" = Windows ]; then format=zip; else format=gztar; fi
          python -c "import shutil; shutil.make_archive('dist/rlg-$TARGET', '$format', '.', 'rlg-$TARGET')"
      - name: Try the binary
        run: bash .ci/smoke.sh "rlg-$TARGET/$BINARY"
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --manifest-path python/Cargo.toml --target-dir target/wheel --out dist
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          bash .ci/smoke.sh "$(command -v rlg)"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          cd dist
          sums=$(sha256sum -- *)
          echo "$sums" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "rlg $GITHUB_REF_NAME" \
            --notes "CHANGELOG.md says what is new, and how to upgrade." -- *
