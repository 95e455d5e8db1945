#!/usr/bin/env bash
# Build deploy/Dockerfile where no image registry can be reached.
#
#   deploy/offline-image.sh [TAG]     TAG defaults to dkde-node:local
#
# The base images come from debootstrap, which needs root and a Debian mirror (DEBIAN_MIRROR names
# another). The wheels come from this machine's pip, as it is configured. Both are kept as
# dkde-node-base:* images, so later builds need neither root nor a network.
set -euo pipefail
cd "$(dirname "$0")/.."

suite=bookworm
python_version=3.11 # the suite's
base=dkde-node-base:$suite
compiler=$base-gcc

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

exists() { docker image inspect "$1" >/dev/null 2>&1; }

# What debootstrap copied from this machine, or noted of its mirror, stays out.
import_root() {
    tar -C "$work/root" -c --anchored \
        --exclude=./etc/{hostname,resolv.conf,apt/sources.list} \
        --exclude=./{dev,usr/share/{doc,locale,man},var/{cache,log,lib/apt/lists}}'/*' . |
        docker import --change 'ENV PATH=/usr/sbin:/usr/bin LANG=C.UTF-8' - "$1"
}

make_bases() {
    if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null; then
        echo "The first build needs root and debootstrap: install it, and run this with sudo." >&2
        exit 1
    fi
    umask 022
    mkdir -p "$work/root/etc/dpkg/dpkg.cfg.d"
    echo force-unsafe-io >"$work/root/etc/dpkg/dpkg.cfg.d/no-fsync"
    debootstrap --variant=minbase --include=ca-certificates,python3 \
        "$suite" "$work/root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    import_root "$base"
    DEBIAN_FRONTEND=noninteractive LC_ALL=C TMPDIR=/tmp chroot "$work/root" \
        apt-get install -y -qq --no-install-recommends gcc libc6-dev libpython3-dev python3-venv
    import_root "$compiler"
}

add_wheels() {
    python3 -m venv "$work/venv"
    "$work/venv/bin/pip" download --quiet --disable-pip-version-check \
        --only-binary :all: --python-version "$python_version" \
        --platform={manylinux2014,manylinux_2_28}_"$(uname -m)" \
        --requirement "$work/requirements.txt" --dest "$work/context/wheels"
    cat >"$work/context/Dockerfile" <<EOF
FROM $compiler
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
COPY wheels /wheels
EOF
    docker build --force-rm --tag "$1" "$work/context"
}

docker version >/dev/null
python3 deploy/image/requirements.py --build >"$work/requirements.txt"
build_base=$compiler-wheels-$(sha256sum <"$work/requirements.txt" | cut -c -12)

if ! exists "$base" || ! exists "$compiler"; then make_bases; fi
exists "$build_base" || add_wheels "$build_base"
docker build --force-rm --network none --file deploy/Dockerfile --tag "${1:-dkde-node:local}" \
    --build-arg BASE="$base" --build-arg BUILD_BASE="$build_base" .
