#!/bin/bash
# Sourced by `run` and CI: installs what the release suite needs on Debian 12 for x86-64.
# shellcheck source=tests/peers/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/../peers/install.sh"

# install_from_conda FOLDER PACKAGE...
install_from_conda() {
    [[ ! -d $1 ]] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba to get ${*:2}, or see tests/release/README.md." >&2
        return 1
    fi
    micromamba create --quiet --yes --no-deps --channel conda-forge --prefix "$1" "${@:2}" || { rm -rf "$1" && false; }
}

# Sets PTFRAME_OLDEST_RUST to the toolchain that Cargo.toml names as `rust-version`, unless it is set.
install_oldest_rust() {
    local version
    [[ -z ${PTFRAME_OLDEST_RUST:-} ]] || return 0
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' "$root/Cargo.toml")
    export PTFRAME_OLDEST_RUST=$PTFRAME_PEERS_CACHE/rust-$version
    install_from_conda "$PTFRAME_OLDEST_RUST" "rust=$version" rust-std-{x86_64,aarch64}"-unknown-linux-gnu=$version"
}

install_cargo_deny() {
    command -v cargo-deny >/dev/null && return
    install_from_conda "$PTFRAME_PEERS_CACHE/cargo-deny" cargo-deny=0.19.0
    PATH=$PATH:$PTFRAME_PEERS_CACHE/cargo-deny/bin
}

install_release_tools() {
    [[ $(dpkg --print-foreign-architectures) == *arm64* ]] || as_root dpkg --add-architecture arm64
    install_packages git build-essential crossbuild-essential-arm64 debhelper lintian qemu-user \
        {libsqlite3-dev,libzstd-dev}:{amd64,arm64} pkgconf:amd64 pkgconf:arm64
    if ! "$root/tests/release/emulate" true; then
        echo "The arm64 tests need user namespaces with binfmt_misc, which came with Linux 6.7." >&2
        return 1
    fi
    install_python_tools
    install_oldest_rust
    install_cargo_deny
}
