name: Set up dataflow-operator
description: Downloads the dataflow-operator command, checks its sum, and puts it on the PATH.
inputs:
  version:
    description: A release's tag. The default is the version of this action's own commit.
    default: ""
  repository:
    description: The repository that has the release, as OWNER/NAME. The default is this action's own.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REPOSITORY: ${{ inputs.repository || github.action_repository }}
        TAG: ${{ inputs.version }}
      run: |
        tag=${TAG:-v$("$GITHUB_ACTION_PATH/hack/version.sh")}
        "$GITHUB_ACTION_PATH/hack/download.sh" "$GITHUB_SERVER_URL/${REPOSITORY:?}/releases/download/$tag" "$RUNNER_TEMP/dataflow-operator"
        echo "$RUNNER_TEMP/dataflow-operator" >>"$GITHUB_PATH"
