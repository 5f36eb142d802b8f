# GitHub's runners change CPU from job to job, so no baseline fits them. Each job measures both sides itself.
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
      - name: Install the drivers
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libgl1 libegl1 libgl1-mesa-dri pocl-opencl-icd
      # The project must install interop: it is interop, or it depends on clgl-interop.
      - name: Install this commit and its base
        run: |
          pip install .
          python -m venv "$RUNNER_TEMP/base"
          "$RUNNER_TEMP/base/bin/pip" install ./base
          cat > "$RUNNER_TEMP/interop.toml" <<'TOML'
          [drivers.base]
          python = "base/bin/python"
          TOML
      # To gate a driver instead, install a pinned one here and give the profile its `env`.
      - name: Check
        run: >
          interop check --against base --config "$RUNNER_TEMP/interop.toml" --display virtual
          --store results/runs --junit results/junit.xml --markdown summary.md --html results/report.html
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.os }}
          path: results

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
