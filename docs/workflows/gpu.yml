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
      - uses: actions/checkout@v5
      # In another repository, give pip interop's git URL, with git+ before it, in place of the dot.
      - name: Install
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install .
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          # The checkout is wiped for each job, so what must last is kept outside it.
          echo "KEPT=$HOME/interop" >> "$GITHUB_ENV"
          mkdir -p "$HOME/interop" results
      # Xvfb reaches only NVIDIA's GPUs, and is where they have gl-sharing. For AMD and Intel it is software.
      - name: Choose a display that is on the GPU
        run: |
          if [ -e /dev/nvidiactl ]; then display=virtual; else display=egl; fi
          echo "GL_DISPLAY=$display" >> "$GITHUB_ENV"
          interop doctor --display "$display" --budget 60 --json > results/doctor.json
          python - "$display" <<'PYTHON'
          import json, sys
          report = json.load(open("results/doctor.json"))
          display = next(display for display in report["displays"] if display["kind"] == sys.argv[1])
          if not display["works"] or display["software"]:
              sys.exit("\n".join(["GL does not reach the GPU.", *report["findings"]]))
          PYTHON
      - name: Check
        env:
          ACCEPT: ${{ inputs.accept && '--accept' || '' }}
        run: >
          interop check ${ACCEPT:+"$ACCEPT"} --display "$GL_DISPLAY"
          --baseline "$KEPT/baseline.json" --store "$KEPT/runs"
          --junit results/junit.xml --markdown results/summary.md --html results/report.html
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: |
          cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
          interop history --store "$KEPT/runs" --html results/history.html
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: results
          path: results
