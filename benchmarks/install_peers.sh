#!/usr/bin/env bash
# Installs this project and its peers, from their published packages, into the environment $1.
set -euo pipefail
cd "$(dirname "$0")/.."
"${PYTHON:-python3}" -m venv "$1"
bin=$(cd "$1/bin" && pwd)
"$bin/pip" install --quiet "${TORCH:-torch==2.13.0}"
torch=$("$bin/pip" freeze | grep '^torch==')
"$bin/pip" install --quiet "$torch" --editable . torchvision setfit==1.2.0 easyfsl==1.5.0 pytest hypothesis \
    cython setuptools wheel gym requests

# learn2learn's release ships C files that do not compile on Python 3.11, so Cython makes them anew.
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
"$bin/pip" download --quiet --no-deps --no-build-isolation --no-binary :all: --dest "$work" learn2learn==0.2.0
tar -xzf "$work"/learn2learn-*.tar.gz -C "$work" --strip-components 1
rm "$work"/learn2learn/data/*.c
(cd "$work" && "$bin/python" setup.py --quiet build_ext --inplace > /dev/null)
"$bin/pip" install --quiet --no-deps --no-build-isolation "$work" qpth

# A CUDA build of torchvision does not import beside a CPU build of torch. No peer uses its compiled operators.
if ! "$bin/python" -c "import torchvision" 2> /dev/null; then
    : > "$("$bin/python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")/torchvision/_meta_registrations.py"
fi
