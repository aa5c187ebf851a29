#!/usr/bin/env bash
# Installs what accscope needs on Debian or Ubuntu, saying what, and then does one job.
# With no root, it unpacks the compilers into the user's own folder. Rust must be installed.
set -euo pipefail
cd "$(dirname "$0")"

readonly USAGE="usage: ./setup.sh JOB

  demo   build accscope and profile a bundled Jacobi solver
  test   run the tests and the scenarios
  lint   run rustfmt, cargo check, Clippy and ShellCheck
  dist   make a release archive and a wheel in dist/"
readonly OLDEST_GCC=12
readonly NSIGHT_PACKAGE=nsight-compute=2026.1.0.9
readonly WHEEL_TOOLS=('maturin>=1.9,<2' 'ziglang==0.14.*')
readonly DEMO=(accscope run scenarios/jacobi/jacobi.f90 -o jacobi.acctrace)
readonly UNPACKED=${XDG_DATA_HOME:-${HOME:-}/.local/share}/accscope/compilers
readonly TARGET=${CARGO_TARGET_DIR:-target}

say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Asking sudo for a password that will not help is reported to administrators.
may_install() {
    [ "$(id -u)" -eq 0 ] || { has sudo && { id -nG | grep -qwE 'sudo|admin' || sudo -n -l >/dev/null 2>&1; }; }
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    else
        sudo "$@"
    fi
}

install_packages() {
    if ! has apt-get; then
        say "this is not Debian or Ubuntu, so nothing is installed; you need your system's own: $*"
        return
    fi
    local package missing=()
    for package in "$@"; do
        if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
            missing+=("$package")
        fi
    done
    if [ "${#missing[@]}" -gt 0 ] && ! may_install; then
        say "not installed, for lack of root: ${missing[*]}"
    elif [ "${#missing[@]}" -gt 0 ]; then
        say "installing with apt-get: ${missing[*]}"
        as_root apt-get update -qq || say "some package lists could not be updated; trying with the others"
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
    fi
}

has_compilers() {
    has g++ && has gfortran && [ -x "$(gcc -print-prog-name=accel/nvptx-none/mkoffload)" ]
}

install_compilers() {
    if has apt-get && ! may_install; then
        has_compilers || [ -d "$UNPACKED" ] || engine/driver/unpack-compilers.sh "$UNPACKED"
        [ ! -d "$UNPACKED" ] || PATH=$UNPACKED/bin:$PATH
        install_packages "$@"
        return
    fi
    install_packages gcc g++ gfortran libc6-dev binutils "$@"
    local version
    version=$(gcc -dumpversion | cut -d. -f1)
    if [ "$version" -lt "$OLDEST_GCC" ]; then
        version=$OLDEST_GCC
    fi
    install_packages "gcc-$version" "g++-$version" "gfortran-$version" "gcc-$version-offload-nvptx"
}

# Puts NVIDIA's reader of Nsight files on PATH, from conda-forge if micromamba is there to fetch it.
find_nsys() {
    has nsys && return
    local folder=$TARGET/nsight nsys
    if [ ! -d "$folder" ]; then
        has micromamba || return 1
        say "installing with micromamba, into $folder: $NSIGHT_PACKAGE (NVIDIA's licence)"
        micromamba create -q -y -p "$(realpath -m "$folder")" -c conda-forge "$NSIGHT_PACKAGE" >&2 || return 1
    fi
    nsys=$(find "$folder" -path '*target-linux-x64/nsys' -print -quit)
    [ -n "$nsys" ] && PATH=$PATH:$(dirname "$(realpath "$nsys")")
}

demo() {
    install_compilers
    # Optimising would take longer than it saves on so small a program.
    CARGO_INCREMENTAL=0 CARGO_PROFILE_RUNTIME_OPT_LEVEL=0 cargo build --locked --package accscope
    say "${DEMO[*]}"
    PATH=$TARGET/debug:$PATH "${DEMO[@]}"
    say "an unoptimised accscope is in $TARGET/debug; to install one for large programs, run: cargo install --locked --path tui"
}

run_tests() {
    install_compilers make cmake ninja-build openmpi-bin libopenmpi-dev
    cargo test --locked --workspace
    if find_nsys; then
        cargo test --locked --workspace --tests -- --ignored nsys
    else
        say "skipped the tests that need Nsight Systems: neither nsys nor micromamba is usable"
    fi
}

lint() {
    install_packages gcc libc6-dev shellcheck
    cargo fmt --all --check
    cargo check --locked --workspace --all-targets
    cargo clippy --locked --workspace --all-targets -- -D warnings
    git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
}

# Zig links against an old glibc, whatever this system has.
dist() {
    install_packages gcc libc6-dev python3-venv
    local tools=$TARGET/wheel-tools built=$TARGET/x86_64-unknown-linux-gnu/release name
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet "${WHEEL_TOOLS[@]}"
    PATH=$(realpath "$tools")/bin:$PATH maturin build --release --locked --zig --target x86_64-unknown-linux-gnu \
        --compatibility manylinux2014 --out dist
    name=$("$built/accscope" --version | tr ' ' -)-x86_64-linux
    tar --create --gzip --file "dist/$name.tar.gz" --owner=0 --group=0 --transform "s,^,$name/," \
        README.md LICENSE-* docs scenarios traces -C "$built" accscope
    say "made dist/$name.tar.gz and the wheel beside it"
}

PATH=$PATH:${HOME:-}/.cargo/bin
has cargo || fail "Rust is not installed; install it with rustup, and run this again"
case "${1:-}" in
demo) demo ;;
test) run_tests ;;
lint) lint ;;
dist) dist ;;
-h | --help) echo "$USAGE" ;;
*) fail "$USAGE" ;;
esac
