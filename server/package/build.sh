#!/usr/bin/env bash
# Makes a release archive and a .deb of a built binary. Both declare LLVM, which is a shared library.
set -euo pipefail
umask 022

if (($# != 2)); then
    echo "usage: $0 BINARY FOLDER" >&2
    exit 2
fi
mkdir -p "$2"
binary=$(realpath "$1")
output=$(realpath "$2")
here=$(dirname "$(realpath "$0")")
checkout=$here/../..
staging=$(mktemp -d)
trap 'rm -r "$staging"' EXIT
cd "$staging"

read -r _ version < <("$binary" --version)
architecture=$(dpkg --print-architecture)

# What both hold, laid out as under /usr.
usr=deb/usr
documents=$usr/share/doc/oribi
mkdir -p $usr/bin $documents deb/DEBIAN
strip -o $usr/bin/oribi "$binary"
cp -r "$checkout"/{README.md,CHANGELOG.md,LICENSE,docs} $documents
python3 "$here/notices.py" "$checkout/Cargo.toml" >$documents/THIRD-PARTY-NOTICES
complete_in() {
    "$binary" completions "$1" | install -D -m 644 /dev/stdin "$usr/share/$2"
}
complete_in bash bash-completion/completions/oribi
complete_in zsh zsh/vendor-completions/_oribi
complete_in fish fish/vendor_completions.d/oribi.fish

# The packages of the libraries that the binary links. The tool wants a control file, even an empty one.
install -D /dev/null debian/control
libraries=$(dpkg-shlibdeps -O $usr/bin/oribi)
depends="${libraries#shlibs:Depends=}, ca-certificates"

name=oribi-$version-$(uname -m)-linux
cp -al $usr "$name"
cat >"$name/INSTALL" <<TEXT
Run bin/oribi from here, or copy bin/ and share/ into /usr/local. It needs LLVM's shared library; on Debian or Ubuntu:

    sudo apt-get satisfy '$depends'

The manual starts at share/doc/oribi/README.md.
TEXT
tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "$output/$name.tar.gz" "$name"

install -D -m 644 -t deb/lib/systemd/system "$here/oribi.service"
install -D -m 644 -t deb/etc/oribi "$here/oribi.toml"
install -D -m 600 -t deb/etc/oribi "$here/environment"
install -D -m 644 -t $documents "$here/copyright"
install -D -m 755 -t deb/DEBIAN "$here/prerm"
printf '/etc/oribi/%s\n' oribi.toml environment >deb/DEBIAN/conffiles
cat >deb/DEBIAN/control <<TEXT
Package: oribi
Version: $version
Architecture: $architecture
Maintainer: The Oribi authors
Installed-Size: $(du -sk deb | cut -f1)
Depends: $depends
Recommends: postgresql-client
Section: database
Priority: optional
Description: analytic SQL server over Parquet that speaks PostgreSQL
 Oribi serves the Parquet files of a folder or a bucket as tables to psql, BI
 tools and any other client of PostgreSQL, with nothing to load first.
TEXT
deb=oribi_${version}_$architecture.deb
dpkg-deb --build --root-owner-group -Zgzip -z6 deb "$output/$deb" >/dev/null

cd "$output"
sha256sum "$name.tar.gz" "$deb" >SHA256SUMS
printf '%s\n' "$output/$name.tar.gz" "$output/$deb"
