# GitHub's runners change CPU from job to job, so no baseline fits them. Each job measures both sides itself.
name: FPS gate
on: pull_request
permissions: { contents: read }
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./ # in another repository: the owner, name and tag of interop's
        with: { against: mesalib=26.1, driver: mesalib=26.2 }
