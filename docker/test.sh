#!/usr/bin/env bash
# Builds the native image with no Docker engine and no registry, and runs it as a cluster would: as an unknown user,
# offline, read-only and with no home folder. Needs root, on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "$0")/.."
LIMIT_MB=1000 USER_ID=12345

fail() { echo "FAILED: $*" >&2; exit 1; }
step() { echo "[${SECONDS} s] $*"; }

[ "$(id -u)" = 0 ] || fail "this needs root, for debootstrap and for mounts"
if ! command -v buildah >/dev/null || ! command -v debootstrap >/dev/null; then
    step "Installing buildah and debootstrap"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends buildah debootstrap >/dev/null
fi
# All mounts are made in a namespace of our own, so none outlives the test.
[ "${1:-}" = --unshared ] || exec unshare --mount bash "docker/$(basename "$0")" --unshared

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/storage" --runroot "$work/state" --storage-driver vfs "$@"; }

step "Making a Debian base"
debootstrap --variant=minbase bookworm "$work/base" >"$work/log" || fail "$(tail "$work/log")"
rm -rf "$work"/base/var/cache/apt/archives/*.deb "$work"/base/usr/share/{doc,info,locale,man}/*
# pip trusts what this machine trusts, which matters behind a proxy.
cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/builder.crt"
printf '[global]\ncert = /etc/builder.crt\n' >"$work/base/etc/pip.conf"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base" /
buildah commit --quiet --rm "$base" localhost/base >/dev/null

step "Building the image"
buildah build --quiet --pull-never --build-arg BASE=localhost/base -f docker/Dockerfile -t localhost/adnipype .
root=$(buildah mount "$(buildah from --pull-never localhost/adnipype)")
size=$(du -s --apparent-size --block-size=MB "$root" | tr -dc '0-9\t' | cut -f1)
step "The image holds $size MB"
[ "$size" -lt $LIMIT_MB ] || fail "the image must stay under $LIMIT_MB MB"

setting() { buildah inspect --type image --format "{{range .OCIv1.Config.$1}}{{println .}}{{end}}" localhost/adnipype; }
mapfile -t environment < <(setting Env | grep .)
mapfile -t entrypoint < <(setting Entrypoint | grep .)
mkdir -p "$root/data" "$root/out"
install -d -o $USER_ID "$work/data" "$work/out"

# The image's own entry point and environment. Only /dev/shm, /out and (with `rw`) /data can be written.
contained() {
    unshare --mount --net bash -ec '
        root=$1 work=$2 access=$3; shift 3
        mount --bind -o ro "$root" "$root"
        mount --bind -o "$access" "$work/data" "$root/data"
        mount --bind "$work/out" "$root/out"
        mount -t proc proc "$root/proc"
        mount --bind /dev "$root/dev"
        mount -t tmpfs -o size=64m,mode=1777 tmpfs "$root/dev/shm"
        exec "$@"' - "$root" "$work" "$1" \
        chroot --userspec=$USER_ID:$USER_ID "$root" env -i "${environment[@]}" NUMBA_DEBUG_CACHE=1 \
        "${entrypoint[@]}" "${@:2}" >"$work/log" 2>&1 || fail "adnipype ${*:2}: $(tail -n 30 "$work/log")"
    grep -q 'data loaded from' "$work/log" || fail "adnipype $2 loaded no compiled code"
    ! grep 'data saved to' "$work/log" || fail "adnipype $2 compiled code again"
}

step "Simulating a T1 and a PET"
contained rw simulate /data/study --cn 0 --mci 0 --ad 1 --seed 7 --nprocs 1
step "Measuring them as a BIDS App"
contained ro /data/study /out participant -v
for kind in anat pet; do
    grep -Eq '"status": *"ok"' "$work"/out/sub-*/$kind/*_qc.json || fail "the $kind scan is not ok"
done
step "Passed"
