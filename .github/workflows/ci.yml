name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # Debian, whose packages .ci/run installs
    timeout-minutes: 60
    env:
      TOLMACH_DATA: /tmp/data
      WITHOUT_EXCHANGE_FILES: "true"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2 # for Compose
      - name: Fetch Multi30k, which some tests read
        run: git clone --quiet https://github.com/multi30k/dataset /tmp/multi30k && git -C /tmp/multi30k checkout --quiet a3d2e0d26b && mkdir -p /tmp/data && cp -r /tmp/multi30k/data/task1 /tmp/data/multi30k
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag tolmach .
      - run: docker run --rm tolmach tolmach --version
