#!/usr/bin/env bash
# Writes what a tag publishes, for this machine's platform.
#   REGISTRY  where hack/publish.sh will push, as HOST/PATH. The chart and the manifest name their image there.
#   SOURCE_URL  the repository's page, for the alerts' links to the runbook.
#   TAG       if set, it has to be the version with a v in front.
set -euo pipefail

binary=$(realpath "${1:?usage: hack/release.sh BINARY FOLDER}") folder=$(realpath -m "${2:?}")
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH
name=dataflow-operator version=$(hack/version.sh) platform=$(hack/platform.sh)
registry=${REGISTRY:-}
repository=${registry:+${registry,,}/}$name
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ ${TAG:-v$version} != "v$version" ]]; then
  echo "The tag is $TAG, but the version in Cargo.toml is $version." >&2
  exit 1
fi
mkdir -p "$folder"
if [[ -n $(ls "$folder") ]]; then
  echo "$folder is not empty, and all that is in it would be published." >&2
  exit 1
fi

hack/archive.sh "$binary" "$folder"
hack/image.sh "$binary" "$work/image"
tar -cf "$folder/image-$platform.tar" -C "$work/image" .

cp -r "charts/$name" "$work/chart"
sed -i "s|^  repository: .*|  repository: \"$repository\"|" "$work/chart/values.yaml"
sed -i "/^| \`image.repository\`/s|\"$name\"|\"$repository\"|" "$work/chart/README.md"
if [[ -n ${SOURCE_URL:-} ]]; then
  sed -i "s|\"docs/runbook.md\"|\"$SOURCE_URL/blob/v$version/docs/runbook.md\"|" "$work/chart/"{values.yaml,README.md}
fi
helm package "$work/chart" --destination "$folder" >/dev/null
{
  printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n' "$name"
  helm template "$name" "$folder/$name-$version.tgz" --namespace "$name"
} >"$folder/install.yaml"

"$binary" crds >"$folder/crds.yaml"
"$binary" schema >"$folder/dataflowjob.schema.json"
"$binary" schema --kind DataflowPolicy >"$folder/dataflowpolicy.schema.json"
"$binary" schema --kind DataflowSchedule >"$folder/dataflowschedule.schema.json"

# The image's system packages, and the crates that the binary may hold.
mkdir "$work/contents"
base=$(hack/debian.sh image-base libc6 libgcc-s1 ca-certificates)
cp -r Cargo.lock "$base/etc" "$base/var" "$work/contents"
SYFT_CHECK_FOR_APP_UPDATE=false syft scan "dir:$work/contents" --quiet --source-name "$name" --source-version "$version" \
  --output "spdx-json=$folder/sbom-$platform.spdx.json"

hack/krew.sh "$folder"
hack/checksums.sh "$folder"
ls "$folder"
