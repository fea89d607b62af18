name: webvac
description: Crawl pages, check their third parties, cookies and findings against a policy, and write a summary
inputs:
  urls:
    description: URLs or local folders, separated by white space
    required: true
  policy:
    description: A file from `webvac audit --write-policy`. With none, the findings are reported and do not fail the job.
    default: ""
  options:
    description: More options for `webvac crawl`, separated by white space
    default: ""
outputs:
  scan:
    description: The scan's folder
    value: ${{ steps.audit.outputs.scan }}
runs:
  using: composite
  steps:
    - name: Build webvac, unless it is installed
      shell: bash
      run: command -v webvac || rustup run --install stable cargo install --locked --path "$GITHUB_ACTION_PATH"
    - name: Crawl and audit
      id: audit
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action"'
      env:
        INPUT_URLS: ${{ inputs.urls }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_OPTIONS: ${{ inputs.options }}
