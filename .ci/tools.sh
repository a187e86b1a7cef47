# shellcheck shell=bash
# Installs what a check needs, unless it is there. Sourced from the repository's root.

tools=$PWD/target/tools

need_debian() {
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_python FOLDER PACKAGE…
need_python() {
    [ "$(cat "$1/installed" 2>/dev/null)" != "${*:2}" ] || return 0
    python3 -m venv --clear "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
    echo "${*:2}" >"$1/installed"
}

# need_conda FOLDER PACKAGE…
need_conda() {
    [ "$(cat "$1/installed" 2>/dev/null)" != "${*:2}" ] || return 0
    command -v micromamba >/dev/null || fail "installing ${*:2} needs micromamba on the PATH"
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
    echo "${*:2}" >"$1/installed"
}

# need_rust_target TARGET: where rustup cannot fetch the standard library, it is built in a copy of
# the toolchain, which goes first on the PATH.
need_rust_target() {
    local target=$1 version copy libraries source part
    [ ! -d "$(rustc --print target-libdir --target "$target")" ] || return 0
    version=$(rustc --version | cut -d ' ' -f 2)
    copy=$tools/rust-$version
    libraries=$copy/lib/rustlib/$target/lib
    [ -d "$libraries" ] || ! rustup target add "$target" || return 0

    need_conda "$tools/rust-src" --no-deps "rust-src=$version"
    source=$tools/rust-src/lib/rustlib/src
    if [ ! -e "$copy/lib/rustlib/src" ]; then
        mkdir -p "$copy"
        cp -a "$(rustc --print sysroot)"/{bin,lib} "$copy"
        rm -rf "$copy/lib/rustlib/src"
        ln -s "$source" "$copy/lib/rustlib/src"
    fi
    PATH=$copy/bin:$PATH
    [ ! -d "$libraries" ] || return 0
    (
        cd "$(mktemp -d)" || exit
        trap 'rm -rf "$PWD"' EXIT
        export RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Cembed-bitcode=yes -Zforce-unstable-if-unmarked'
        cargo init --quiet --lib --vcs none --name empty
        cargo build --quiet --release --target "$target" --target-dir . \
            -Zbuild-std=std,panic_unwind,panic_abort
        mkdir lib
        cp "$target"/release/deps/*.{rlib,rmeta} lib
        if [[ $target == *windows-gnu ]]; then
            for part in rsbegin rsend; do
                rustc --target "$target" --emit=obj -Cpanic=abort -o "lib/$part.o" \
                    "$source/rust/library/rtstartup/$part.rs"
            done
        fi
        mkdir -p "${libraries%/lib}"
        mv lib "$libraries"
    )
}
