#!/bin/sh
# Installs torch for the given Python, without gigabytes of CUDA on a machine that has no GPU.
set -eu
python=$1
install() { "$python" -m pip install --quiet --disable-pip-version-check "$@"; }

if "$python" -m pip show --quiet torch 2>/dev/null; then
    exit 0
fi
echo "Installing torch and the other packages. This happens once."
if [ "$(uname -s)" != Linux ] || nvidia-smi >/dev/null 2>&1; then
    install "torch>=2.11"
    exit 0
fi
# A CPU build from wherever pip is set to look, or else from PyTorch's own index.
install "torch==2.13.0+cpu" 2>/dev/null ||
    install "torch>=2.11" --index-url https://download.pytorch.org/whl/cpu
