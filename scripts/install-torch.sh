#!/bin/sh
# install-torch.sh PYTHON [BUILD]. BUILD is cpu, or a CUDA build such as cu126. Without one it is
# a build that fits the GPU where there is one, and otherwise cpu, which spares gigabytes.
set -eu
python=$1 build=${2:-}
# The onnx extra's bound. Without it, pip would later replace the chosen build.
torch="torch>=2.11,<2.14"
install() { "$python" -m pip install --quiet --disable-pip-version-check "$@"; }

case $build in
"" | cpu | cu[0-9]* | rocm[0-9]*) ;;
*) echo "error: TORCH=$build: expected cpu, or a CUDA build such as cu126" >&2 && exit 1 ;;
esac
if have=$("$python" -c 'from importlib.metadata import version; print(version("torch"))' 2>/dev/null); then
    case $build:$have in :* | *:*+"$build") exit 0 ;; esac
fi
if [ -z "$build" ] && [ "$(uname -s)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
    build=cpu
    echo "No GPU was found here. For a cluster's GPUs, choose a build: make install TORCH=cu126"
fi
# The default build has no kernels for cards before compute capability 7.5, such as the V100.
if [ -z "$build" ] && nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    grep -Eq '^([56]\.|7\.0)'; then
    build=cu126
fi
echo "Installing torch (${build:-its default build}) and the other packages. This happens once."
install --upgrade pip # 23.0, which Debian 12 has, rejects the packages of PyTorch's index
case $build in
"") install "$torch" ;;
# From wherever pip is set to look, or else from PyTorch's own index.
*) { [ "$build" = cpu ] && install "torch==2.13.0+cpu" 2>/dev/null; } ||
    install ${have:+--force-reinstall} "$torch" --index-url "https://download.pytorch.org/whl/$build" ;;
esac
