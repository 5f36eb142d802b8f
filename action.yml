name: interop FPS gate
description: Verify a driver, and compare its FPS live with a pinned one. For Debian and Ubuntu runners.
inputs:
  against:
    description: The reference. A version on conda-forge, such as mesalib=26.1, or a profile in interop.toml.
    required: true
  driver:
    description: The driver to judge, named in the same way. By default, the runner's own.
    default: ""
  config:
    description: The file of driver profiles. By default, interop.toml if there is one.
    default: ""
  display:
    description: As for --display.
    default: virtual
  checks:
    description: What to verify, as for `interop verify --only`. By default everything; `none` skips the step.
    default: ""
  arguments:
    description: More arguments for `interop check`, such as scenes and --threshold. Quotes group words.
    default: ""
  archive:
    description: "`true` also uploads a failure's archive for the driver's maker, which holds your source and data."
    default: "false"
  artifact:
    description: The name under which the report is uploaded. Each job of a matrix needs its own.
    default: interop-results
outputs:
  verdict:
    description: pass, improved, regressed, broken or inconclusive. Empty if nothing was compared.
    value: ${{ steps.check.outputs.verdict }}

# Inputs reach the script only as variables, so that none of their text is ever run.
runs:
  using: composite
  steps:
    - name: Install the system's drivers
      id: system
      shell: bash
      env:
        INPUT_ARCHIVE: ${{ inputs.archive }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" system'
    - name: Install a newer Python, where the job's is older than 3.11
      id: python
      if: ${{ steps.system.outputs.needs-python }}
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - name: Install interop
      id: install
      shell: bash
      env:
        NEWER_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_DRIVER: ${{ inputs.driver }}
        INPUT_CONFIG: ${{ inputs.config }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
    - name: Cache the pinned drivers
      uses: actions/cache@v5
      with:
        path: ${{ steps.install.outputs.drivers }}
        key: ${{ steps.install.outputs.key }}
    - name: Verify
      shell: bash
      env:
        INPUT_DRIVER: ${{ inputs.driver }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_DISPLAY: ${{ inputs.display }}
        INPUT_CHECKS: ${{ inputs.checks }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" verify'
    - name: Check
      id: check
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_DRIVER: ${{ inputs.driver }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_DISPLAY: ${{ inputs.display }}
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" check'
    - name: Upload the report
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.install.outputs.results }}
