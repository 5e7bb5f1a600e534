#!/bin/sh
# Installs adnipype in /opt/adnipype while an image is built, and fills its caches.
set -eu
SOURCE=/tmp/source PREFIX=/opt/adnipype

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3-venv >/dev/null
python3 -m venv $PREFIX
$PREFIX/bin/pip install --quiet --no-cache-dir --no-compile $SOURCE
cp $SOURCE/docker/entrypoint.py $PREFIX/
for library in matplotlib networkx nibabel numba pandas scipy sklearn; do
    find $PREFIX/lib/python3*/site-packages/$library -type d -name tests -prune -exec rm -r {} +
done

# A cache is valid for its source's exact time, of which an image keeps only whole seconds.
find $PREFIX -name '*.py' -exec touch -d @1700000000 {} +
NUMBA_CACHE_DIR=$PREFIX/cache/numba MPLCONFIGDIR=$PREFIX/cache/matplotlib \
    $PREFIX/bin/python -P $SOURCE/docker/warm_up.py
chmod -R a+rX $PREFIX

apt-get clean
rm -rf $SOURCE /var/lib/apt/lists/*
