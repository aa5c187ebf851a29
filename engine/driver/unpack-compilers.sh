#!/bin/sh
# Unpacks Debian's or Ubuntu's GCC with its NVIDIA back end, and whatever that needs and the system lacks, into a folder.
# It needs no root. The folder's bin then holds commands that work from anywhere.
# usage: unpack-compilers.sh FOLDER
set -eu

readonly OLDEST_GCC=12
mkdir -p "$(dirname "$1")"
folder=$(realpath "$1")
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

fail() {
    echo "accscope: $*" >&2
    exit 1
}

command -v apt-get >/dev/null ||
    fail "this is not Debian or Ubuntu; install GCC $OLDEST_GCC or later with its nvptx offload compiler, as the manual describes"
[ ! -e "$folder" ] || [ -e "$folder/bin/gcc" ] || fail "$folder holds something else"

apt() {
    tool=$1
    shift
    "apt-$tool" -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work/cache" -o Debug::NoLocking=1 "$@"
}

mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/new/bin"
apt get update -qq 2>"$work/log" || true
version=$(apt cache depends gcc 2>/dev/null | sed -n 's/.*Depends: gcc-\([0-9]*\)$/\1/p')
[ -n "$version" ] || fail "the system's package lists cannot be fetched: $(cat "$work/log")"
[ "$version" -ge "$OLDEST_GCC" ] || version=$OLDEST_GCC

# GCC finds its parts beside itself, so all of them are taken, installed or not.
set -- "gcc-$version" "g++-$version" "gfortran-$version" "gcc-$version-offload-nvptx" nvptx-tools
parts=$(apt cache depends --recurse --important "$@" |
    grep -E "^(cpp|gcc|g\+\+|gfortran)-$version(-x86-64-linux-gnu)?$|^lib.*-$version-dev$")
# shellcheck disable=SC2086
apt get install -y -qq --download-only --no-install-recommends "$@" $parts >&2 || fail "the packages cannot be fetched"
# shellcheck disable=SC2086
(cd "$work/cache/archives" && apt get download -qq "$@" $parts >&2)

cd "$work/new"
for package in "$work"/cache/archives/*.deb; do
    name=$(dpkg-deb --field "$package" Package)
    # Programs must keep the system's own C library.
    case $name in libc6 | libc-bin) continue ;; esac
    echo "accscope: unpacking $name" >&2
    dpkg-deb --extract "$package" .
done
find . -xtype l | while read -r link; do
    target=$(realpath -m "$link")
    target=${target#"$PWD"}
    if [ -e ".$target" ]; then ln -sfr ".$target" "$link"; else ln -sf "$target" "$link"; fi
done
# These are linker scripts, which name their libraries by absolute paths.
libraries=usr/lib/x86_64-linux-gnu
for script in "$libraries/libc.so" "$libraries/libm.so" "$libraries/libm.a"; do
    [ ! -f "$script" ] || sed -i -E "s,/$libraries/([^ ]*\.a),\1,g" "$script"
done

# A program's search path does not serve the libraries that libgfortran needs, so the program must name them.
cat >specs <<SPECS
*cpp:
+ -idirafter %:getenv(ACCSCOPE_UNPACKED /usr/include/x86_64-linux-gnu) -idirafter %:getenv(ACCSCOPE_UNPACKED /usr/include)

*link:
+ -rpath %:getenv(ACCSCOPE_UNPACKED /$libraries) %{!r:%{!static:--push-state --no-as-needed -lquadmath --pop-state}}
SPECS

# usage: add_command NAME PROGRAM [FLAGS]
add_command() {
    [ -e "usr/bin/$2" ] || return 0
    cat >"bin/$1" <<COMMAND
#!/bin/sh
root=\${0%/bin/*}
export ACCSCOPE_UNPACKED="\$root" PATH="\$root/usr/bin:\$PATH" LD_LIBRARY_PATH="\${LD_LIBRARY_PATH:+\$LD_LIBRARY_PATH:}\$root/$libraries"
exec "\$root/usr/bin/$2" ${3:-} "\$@"
COMMAND
    chmod +x "bin/$1"
}
for pair in cc:gcc gcc:gcc g++:g++ gfortran:gfortran; do
    add_command "${pair%:*}" "${pair#*:}-$version" "\"-specs=\$root/specs\" \"-B\$root/$libraries\""
done
for name in ar c++filt objcopy ranlib; do
    add_command "$name" "$name"
done

[ ! -e "$folder" ] || mv "$folder" "$work/old"
mv "$work/new" "$folder"
echo "accscope: GCC $version is in $folder" >&2
