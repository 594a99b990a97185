# Builds and tests the release files, and attaches them to a draft release. It publishes to no registry.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.system }} ${{ matrix.arch }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, arch: x86_64, runner: ubuntu-24.04 }
          - { system: linux, arch: aarch64, runner: ubuntu-24.04-arm }
          - { system: macos, arch: arm64, runner: macos-15 }
          - { system: macos, arch: x86_64, runner: macos-15-intel }
          - { system: windows, arch: x86_64, runner: windows-2025 }
    env:
      SYSTEM: ${{ matrix.system }}
      ARCH: ${{ matrix.arch }}
      RUSTUP_TOOLCHAIN: 1.95.0
      # Without this the Windows program would need the Visual C++ runtime to be installed.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update

      - name: Build for Linux, and run the demo
        if: matrix.system == 'linux'
        run: |
          scripts/dist "$ARCH"
          # One job supplies the source distribution, and the last job sums all the files.
          rm dist/SHA256SUMS
          [[ $ARCH == x86_64 ]] || find dist -name '*.tar.gz' ! -name '*-linux-*' -delete

      - name: Build for macOS or Windows, and run the demo
        if: matrix.system != 'linux'
        run: |
          python -m pip install maturin==1.17.3
          maturin build --locked --release --out dist
          cargo build --locked --release --package tidegate-cli
          folder=tidegate-$(basename dist/*.whl | cut -d - -f 2)-$SYSTEM-$ARCH
          mkdir "$folder"
          cp LICENSE-* README.md "$folder"
          if [[ $SYSTEM == windows ]]; then
              cp target/release/tidegate.exe "$folder"
              python -m zipfile --create "dist/$folder.zip" "$folder"
          else
              cp target/release/tidegate "$folder"
              tar -czf "dist/$folder.tar.gz" "$folder"
          fi
          scripts/dist-check dist/*

      # The files are uploaded before the tests, so that a failure can be looked into.
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.system }}-${{ matrix.arch }}
          path: dist
          if-no-files-found: error

      - name: Test the installed wheel
        run: |
          python -m pip install --constraint tests/requirements.txt dist/*.whl ccxt pytest
          python -m pytest tests/portable

  draft:
    name: Draft release
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files and their checksums
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          tag=v$(basename ./*win_amd64.whl | cut -d - -f 2)
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "$tag" ]]; then
              echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml gives $tag."
              exit 1
          fi
          sha256sum tidegate-* >SHA256SUMS
          gh release create "$tag" --draft --target "$GITHUB_SHA" --title "Tidegate $tag" --notes "See CHANGELOG.md." ./*
