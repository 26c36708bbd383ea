#!/usr/bin/env bash
# Runs a Python that has PyTorch: $PYTORCH_PYTHON, or conda-forge's CPU build, which it installs under target/.
# The exit status is 77 if it has neither that variable nor micromamba.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
home="$here/../../target/pytorch"

if [[ -z "${PYTORCH_PYTHON:-}" && ! -f "$home/complete" ]]; then
    command -v micromamba >/dev/null || {
        echo "Install micromamba, or set PYTORCH_PYTHON to a Python with torch, numpy and safetensors." >&2
        exit 77
    }
    rm -rf "$home"
    micromamba create --quiet --yes --prefix "$home" --channel conda-forge python=3.12 pytorch-cpu numpy safetensors >&2
    touch "$home/complete"
fi
PYTHONPATH="$here" PYTHONDONTWRITEBYTECODE=1 exec "${PYTORCH_PYTHON:-$home/bin/python}" "$@"
