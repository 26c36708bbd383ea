#!/usr/bin/env bash
# Runs a script of this folder with the reference interpreters, which it installs under target/.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
home="$here/../../target/interpreters"

if [[ ! -f "$home/complete" ]]; then
    python3 -m venv --clear "$home"
    "$home/bin/pip" install --quiet --disable-pip-version-check \
        ai-edge-litert==2.5.1 tflite-micro==0.dev20261023182759 onnx==1.24.0 onnxruntime==1.32.0 >&2
    touch "$home/complete"
fi
PYTHONDONTWRITEBYTECODE=1 exec "$home/bin/python" "$here/$1" "${@:2}"
