#!/bin/bash
# Sourced by the peers suite, the benchmark and CI: functions that install what they need on Debian 12.
# Sets `root` to the checkout, and exports the variables that support/tools.py reads.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PTFRAME_SHARED=$(realpath -m "${PTFRAME_SHARED:-$root/../shared}")
PTFRAME_PEERS_CACHE=$(realpath -m "${PTFRAME_PEERS_CACHE:-$root/target/peers}")
export PTFRAME_SHARED PTFRAME_PEERS_CACHE
mkdir -p "$PTFRAME_PEERS_CACHE"

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y "${missing[@]}" >/dev/null
}

# What fixtures/make-workloads runs, and perf 6.1.
install_workload_packages() {
    install_packages gcc libc6-dev qemu-user python3 gzip mawk xz-utils linux-perf
}

# Sets `python_tools` to a folder that holds pytest, ruff and mypy, beside the packages that the tests import.
install_python_tools() {
    local venv=$PTFRAME_PEERS_CACHE/venv requirements=$root/tests/peers/requirements.txt
    python_tools=$venv/bin
    cmp -s "$requirements" "$venv/requirements.txt" && return
    install_packages python3-venv
    /usr/bin/python3 -m venv --clear "$venv"
    "$python_tools/pip" install --quiet --disable-pip-version-check -r "$requirements"
    cp "$requirements" "$venv/"
}

# Builds the Python package from the checkout, and installs it beside those tools.
install_python_package() {
    "$python_tools/pip" install --quiet --disable-pip-version-check --force-reinstall "$root"
}

# Sets PTFRAME_PERF to perf 6.12, unless it is set.
install_reference_perf() {
    local folder=$PTFRAME_PEERS_CACHE/perf-6.12
    [[ -z ${PTFRAME_PERF:-} ]] || return 0
    if ! "$folder/perf" version &>/dev/null; then
        "$root/tests/peers/get-perf" "$folder" >&2 || return 1
    fi
    export PTFRAME_PERF=$folder/perf
}

# Builds the fixture builder, and ptframe with its plugins, unless a variable names a binary.
build_binaries() {
    if [[ -z ${PTFRAME_BIN:-} ]]; then
        # The Python module turns on features of crates that all others use. With them, its build reuses this one.
        PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 env -C "$root" \
            cargo build --quiet --release --workspace --features ptframe-python/extension
    elif [[ -z ${PTFRAME_FIXTURES_BIN:-} ]]; then
        (cd "$root" && cargo build --quiet --release -p ptframe-fixtures -p ptframe-system-arm64)
    fi
}
