#!/usr/bin/env bash
# Installs the last commit as a wheel and from a git URL, with no compiler, and uses it from an empty folder.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CC=false CXX=false
"${PYTHON:-python3}" -m venv "$work/env"
PATH=$work/env/bin:$PATH
pip install --quiet "${TORCH:-torch==2.13.0}"
torch=$(pip freeze | grep '^torch==')
git clone --quiet "$checkout" "$work/source"
pip wheel --quiet --no-deps --wheel-dir "$work" "$work/source"

for package in "$work"/fewshot_nlp-*.whl "git+file://$checkout"; do
    pip install --quiet "$package"
    test "$(pip freeze | grep '^torch==')" = "$torch"
    cd "$(mktemp -d -p "$work")"
    fsl demo
    fsl train toy-digits --episodes 40
    printf 'text,label\nwhere is my parcel,delivery\nI want my money back,refund\n' > tickets.csv
    fsl fit tickets.csv --out model
    fsl predict model "please refund me" | grep '^refund'
    pip uninstall --quiet --yes fewshot-nlp
done
echo "Both installs work."
