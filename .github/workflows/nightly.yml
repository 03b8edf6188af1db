# Judges the phones of a self-hosted runner every night. docs/nightly.md says how to set it up.
name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  nightly:
    # Without a lab, such as in a fork, there is nothing to run and no runner to wait for.
    if: vars.NIGHTLY_LAB != ''
    runs-on: [self-hosted, linux]
    timeout-minutes: 480
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # For git bisect.
          persist-credentials: false

      - name: Measure and judge
        env:
          LAB: ${{ vars.NIGHTLY_LAB }}
        # The history lives outside the checkout, which is cleaned for every job.
        run: |
          out="$HOME/neuron-delegate-nightly"
          started="$(mktemp)"
          status=0
          python3 tools/nightly.py --config "$LAB" --out "$out" || status=$?
          if [ "$out/report.json" -nt "$started" ]; then
            cat "$out/summary.md" >> "$GITHUB_STEP_SUMMARY"
            mkdir -p out/reports
            cp "$out"/{junit.xml,report.html,report.json,summary.md} out/reports
          fi
          exit "$status"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly
          path: out/reports
          if-no-files-found: ignore
