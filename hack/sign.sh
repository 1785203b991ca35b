#!/usr/bin/env bash
# Signs a release's checksums, and the image and the chart that hack/publish.sh printed, as the workflow that runs this.
set -euo pipefail

folder=${1:?usage: hack/publish.sh FOLDER | hack/sign.sh FOLDER}
xargs cosign sign --yes
cosign sign-blob --yes --bundle "$folder/SHA256SUMS.sigstore.json" "$folder/SHA256SUMS"
