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
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
      - run: sudo --preserve-env env "PATH=$PATH" scripts/publish "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
