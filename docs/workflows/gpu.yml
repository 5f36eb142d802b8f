# For a GPU machine of your own. Run this with `accept` ticked; upgrade the driver; reboot; run it without.
name: Driver gate
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make the installed driver the baseline
        type: boolean
        default: false
permissions:
  contents: read
# Two jobs on one GPU would measure each other.
concurrency: gpu-machine

jobs:
  gate:
    runs-on: [self-hosted, linux]
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install .
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          # The checkout is wiped for each job, so what must last is kept outside it.
          echo "KEPT=$HOME/interop" >> "$GITHUB_ENV"
          mkdir -p "$HOME/interop" results
      - name: Check
        env:
          ACCEPT: ${{ inputs.accept && '--accept' || '' }}
        run: >
          interop check ${ACCEPT:+"$ACCEPT"} --display virtual
          --baseline "$KEPT/baseline.json" --store "$KEPT/runs"
          --junit results/junit.xml --markdown results/summary.md --html results/report.html
          --archive results/for-the-vendor.zip
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: |
          cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
          interop history --store "$KEPT/runs" --html results/history.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results
          path: results
