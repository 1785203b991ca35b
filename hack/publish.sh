#!/usr/bin/env bash
# Pushes the images and the chart of a release, and prints the two by digest. Log in to the registry first.
# The folder holds what hack/release.sh and hack/archive.sh wrote on each platform, with this same REGISTRY.
set -euo pipefail

folder=$(realpath "${1:?usage: REGISTRY=HOST/PATH hack/publish.sh FOLDER}")
registry=${REGISTRY:?set REGISTRY to HOST/PATH}
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH
name=dataflow-operator version=$(hack/version.sh) registry=${registry,,}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

hack/krew.sh "$folder"
hack/checksums.sh "$folder"
images=()
for archive in "$folder"/image-*.tar; do
  platform=$(basename "$archive" .tar)
  mkdir "$work/$platform"
  tar -xf "$archive" -C "$work/$platform"
  images+=("--manifest=$(crane push "$work/$platform" "$registry/$name:$version-${platform#image-}")")
done
crane index append "${images[@]}" --tag "$registry/$name:$version" >&2

# Like crane, Helm is to use plain HTTP for a registry on loopback, and for no other.
flags=()
if [[ $registry == 127.0.0.1:* ]]; then flags=(--plain-http); fi
helm push "$folder/$name-$version.tgz" "oci://$registry/charts" "${flags[@]}" >&2

for repository in "$registry/$name" "$registry/charts/$name"; do
  digest=$(crane digest "$repository:$version")
  echo "$repository@$digest"
done
