#!/usr/bin/env bash
# The task runner. Each task first installs what it needs, on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
    cat <<'TEXT'
usage: ./x TASK [ARGUMENTS]

  demo    Build Oribi, generate a small lake and serve it
  test    Run the tests. With arguments, only those that drive the binary: ./x test scripts/window --record
  lint    Run rustfmt, clippy, ruff and mypy
  bench   Time Oribi beside DuckDB; see ./x bench --help
  setup   Only install what the tasks above need
TEXT
}

BUILD_PACKAGES=(build-essential cmake pkg-config llvm-19-dev postgresql-client)
CLIENT_PACKAGES=(libpostgresql-jdbc-java odbc-postgresql unixodbc golang-go golang-github-lib-pq-dev)
TEST_PACKAGES=(postgresql python3-venv)
VENV=${XDG_CACHE_HOME:-$HOME/.cache}/oribi/venv
RELEASE=${CARGO_TARGET_DIR:-target}/release

install_packages() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Installs a requirements file, with any further options for pip, unless it is unchanged since the last time.
install_requirements() {
    local installed
    installed=$VENV/installed-$(basename "$1")
    cmp -s "$1" "$installed" && return
    [[ -x $VENV/bin/pip ]] || python3 -m venv "$VENV"
    echo "Installing $1"
    "$VENV/bin/pip" install --quiet --disable-pip-version-check "${@:2}" -r "$1"
    cp "$1" "$installed"
}

# SeaweedFS is the S3 server of the tests. Debian has no package of it, and without it those tests are skipped.
install_seaweedfs() {
    local prefix=${VENV%/*}/seaweedfs
    if [[ ! -x $prefix/bin/weed ]] && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge seaweedfs
    fi
}

setup() {
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    install_requirements sql-tests/requirements.txt
    install_seaweedfs
    install_requirements sql-tests/workloads/tpcds/requirements-texts.txt --no-deps --upgrade --target "$VENV/tpcds"
}

# What the tests of real clients drive. Java and Node.js are often there already, from other sources than apt.
setup_clients() {
    install_packages "${CLIENT_PACKAGES[@]}"
    command -v javac >/dev/null || install_packages default-jdk-headless
    command -v npm >/dev/null || install_packages nodejs npm
    install_requirements sql-tests/clients/requirements-drivers.txt --no-compile
    install_requirements sql-tests/clients/requirements-dbt.txt --no-compile --no-warn-conflicts --upgrade --target "$VENV/dbt"
    [[ -d $VENV/node/node_modules/pg-cursor ]] || npm install --silent --prefix "$VENV/node" pg@8.23.1 pg-cursor@2.22.1
}

# Every task builds the whole workspace in one profile, so that dependencies are compiled once.
cargo_() {
    cargo "$1" --release --workspace --locked "${@:2}"
}

task=${1:-}
shift || true
case $task in
    setup)
        setup
        setup_clients
        ;;
    demo)
        install_packages "${BUILD_PACKAGES[@]}"
        cargo_ build --bin oribi
        exec "$RELEASE/oribi" demo "$@"
        ;;
    test)
        setup
        setup_clients
        cargo_ build
        if (($#)); then cargo_ test --test sql -- "$@"; else cargo_ test --no-fail-fast; fi
        ;;
    lint)
        setup
        cargo fmt --all --check
        cargo_ clippy --all-targets -- --deny warnings
        "$VENV/bin/ruff" check
        "$VENV/bin/ruff" format --check
        "$VENV/bin/mypy" --config-file sql-tests/pyproject.toml
        ;;
    bench)
        setup
        if [[ $* == *chdb* || $* == *datafusion* ]]; then install_requirements sql-tests/peers/requirements-peers.txt; fi
        cargo_ build
        exec "$RELEASE/oribi-bench" "$@"
        ;;
    *)
        usage >&2
        exit 2
        ;;
esac
