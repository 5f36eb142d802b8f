# Gates a change of code, not of driver: the pull request against its base, on each image of a matrix.
name: FPS gate
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    strategy:
      fail-fast: false
      matrix:
        # Each image that you add brings other versions of Mesa and PoCL.
        os: [ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The project must install interop. That is not on PyPI, so depend on "clgl-interop @ git+" and its git URL.
      - name: Install this commit and its base
        run: |
          pip install .
          python -m venv "$RUNNER_TEMP/base"
          "$RUNNER_TEMP/base/bin/pip" install ./base
          cat > "$RUNNER_TEMP/interop.toml" <<'TOML'
          [drivers.base]
          python = "base/bin/python"
          TOML
      - uses: ./ # in another repository: the owner, name and tag of interop's
        with:
          against: base
          config: ${{ runner.temp }}/interop.toml
          artifact: results-${{ matrix.os }}

  merge:
    needs: gate
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      # Run files have names of their own, so copying them into one folder is the merge.
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          path: store
      - run: interop history --store store --html store/history.html
      - uses: actions/upload-artifact@v6
        with:
          name: store
          path: store
