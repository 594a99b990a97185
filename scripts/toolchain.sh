# shellcheck shell=bash
# Sourced, from the repository's root, by the scripts that need more tools than the tests do. They go in target/tools.
tools=$PWD/target/tools

# Usage: from_conda FOLDER PACKAGE... Installs conda-forge's packages once, and puts their programs on the PATH.
from_conda() {
    local prefix=$tools/$1
    if [[ $(cat "$prefix/installed" 2>/dev/null) != "${*:2}" ]]; then
        command -v micromamba >/dev/null || { echo "error: micromamba is needed to install ${*:2}" >&2 && return 1; }
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" || return
        echo "${*:2}" >"$prefix/installed"
    fi
    PATH=$prefix/bin:$PATH
}

# Usage: use_target TRIPLE. Lets cargo build for that target. It may change this shell's compiler, so call it in a subshell.
use_target() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] && return
    [[ ! -d $tools/rust ]] && rustup target add "$1" && return

    # conda-forge lacks the compiled standard library for some targets and versions, but it has the source of each.
    local version
    version=$(rustc --version | cut -d ' ' -f 2)
    echo "note: rustup has not added $1, so its standard library is built from source, with conda-forge's Rust $version" >&2
    from_conda rust --no-deps "rust=$version" "rust-src=$version" "rust-std-$(rustc --print host-tuple)=$version"
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
}
