name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the bosh CLI
        env:
          VERSION: 7.10.6
          SHA256: 5a37b97085ad2656984a4ec15d051b4e0ebd3262a9f55d844daf01b46b90f268
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --retry 3 --output bosh \
            "https://storage.googleapis.com/bosh-cli-artifacts/bosh-cli-$VERSION-linux-amd64"
          echo "$SHA256  bosh" | sha256sum --check
          sudo install bosh /usr/local/bin/bosh
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
      - run: sudo --preserve-env env "PATH=$PATH" scripts/publish "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
