# Sourced by the other scripts: creates .venv on first use, installs the package, and activates it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
if ! cmp -s pyproject.toml .venv/installed.toml; then
    "${PYTHON:-python3}" -m venv .venv
    .venv/bin/python -m pip install --quiet "torch==${TORCH_VERSION:-2.13.0}" --editable ".[dev]"
    cp pyproject.toml .venv/installed.toml
fi
source .venv/bin/activate
