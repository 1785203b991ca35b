name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  REGISTRY: ghcr.io/${{ github.repository_owner }}
  SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}
  TAG: ${{ github.ref_name }}
jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu, so that the binary runs on the most systems.
          - {runner: ubuntu-22.04, target: release}
          - {runner: ubuntu-22.04-arm, target: release}
          - {runner: macos-15, target: archive}
          - {runner: macos-15-intel, target: archive}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.target == 'release'
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: make ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.runner }}", path: target/dist}
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - uses: sigstore/cosign-installer@v3
      - uses: docker/login-action@v3
        with: {registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}"}
      - uses: actions/download-artifact@v4
        with: {path: downloads}
      # One after another, since the Linux builds both have the files that are the same everywhere.
      - run: mkdir -p target/dist && for folder in downloads/*; do cp "$folder"/* target/dist; done
      - run: hack/tools.sh crane helm
      - run: hack/publish.sh target/dist >published
      - run: hack/sign.sh target/dist <published
      - run: gh release create "$TAG" target/dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
