#!/usr/bin/env bash
# Writes dataflow.yaml, the krew manifest for the archives in a folder.
#   SOURCE_URL  the repository whose release will hold them. Without it, the manifest names the files alone,
#               and serves `kubectl krew install --manifest dataflow.yaml --archive FILE`.
set -euo pipefail

version=v$("$(dirname "$0")/version.sh")
cd "${1:?usage: hack/krew.sh FOLDER}"
{
  cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: dataflow
spec:
  version: $version
  homepage: "${SOURCE_URL:-}"
  shortDescription: Inspect and steer Google Cloud Dataflow jobs
  description: Shows why a DataflowJob is stalled or behind, follows a release, and asks for a rerun.
  platforms:
END
  for archive in dataflow-operator-*.tar.gz; do
    IFS=-. read -r _ _ os arch _ <<<"$archive"
    sum=$(sha256sum "$archive")
    cat <<END
    - selector: {matchLabels: {os: $os, arch: $arch}}
      uri: "${SOURCE_URL:+$SOURCE_URL/releases/download/$version/}$archive"
      sha256: "${sum%% *}"
      bin: dataflow-operator
END
  done
} >dataflow.yaml
