#!/usr/bin/env bash
# The task runner. Each task first installs what it needs, on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
    cat <<'TEXT'
usage: ./x TASK [ARGUMENTS]

  demo     Build Oribi, generate a small lake and serve it
  test     Run the tests. With arguments, only those that drive the binary: ./x test scripts/window --record
  lint     Run rustfmt, clippy, ruff, mypy and shellcheck
  bench    Time Oribi beside DuckDB; see ./x bench --help
  package  Make a release archive and a .deb in target/dist
  setup    Only install what the tasks above need
TEXT
}

BUILD_PACKAGES=(build-essential cmake pkg-config llvm-19-dev postgresql-client)
CLIENT_PACKAGES=(libpostgresql-jdbc-java odbc-postgresql unixodbc golang-go golang-github-lib-pq-dev)
TEST_PACKAGES=(python3-venv shellcheck)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/oribi
VENV=$CACHE/venv
TARGET=${CARGO_TARGET_DIR:-target}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

install_packages() {
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# The tests start a PostgreSQL of their own. The one that the package would start would take Oribi's port.
install_postgresql() (
    is_installed postgresql && return
    setting=/etc/postgresql-common/createcluster.d/oribi.conf
    trap 'as_root rm -f $setting' EXIT
    as_root install -D -m 644 /dev/stdin $setting <<<'create_main_cluster = false'
    install_packages postgresql
)

# Unpacked and not installed, because the package would start a service that listens on every interface.
install_prometheus() (
    [[ -x $CACHE/prometheus/usr/bin/promtool ]] && return
    echo "Unpacking prometheus"
    downloads=$(mktemp -d)
    trap 'rm -r "$downloads"' EXIT
    mkdir -p "$CACHE/prometheus"
    cd "$downloads"
    as_root apt-get update -qq
    # Later releases of Debian have promtool in a package of its own.
    for package in prometheus promtool; do
        [[ -x $CACHE/prometheus/usr/bin/promtool ]] && break
        apt-get download -qq -o APT::Sandbox::User=root $package
        dpkg-deb --extract ${package}_*.deb "$CACHE/prometheus"
    done
)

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

# Takes a package of conda-forge, its version and one of its programs. Without micromamba, its tests are skipped.
install_from_conda() {
    if [[ ! -x $CACHE/$1/bin/$3 ]] && command -v micromamba >/dev/null; then
        echo "Installing $1"
        micromamba create --yes --quiet --prefix "$CACHE/$1" --channel conda-forge "$1=$2"
    fi
}

setup() {
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    install_postgresql
    install_requirements sql-tests/requirements.txt
    install_from_conda seaweedfs 4.18 weed
    install_requirements sql-tests/workloads/tpcds/requirements-texts.txt --no-deps --upgrade --target "$VENV/tpcds"
}

# What the tests of real clients drive. Java and Node.js are often there already, from other sources than apt.
setup_clients() {
    install_packages "${CLIENT_PACKAGES[@]}"
    install_prometheus
    install_from_conda docker-compose 5 docker-compose
    command -v javac >/dev/null || install_packages default-jdk-headless
    command -v npm >/dev/null || install_packages nodejs npm
    install_requirements sql-tests/clients/requirements-drivers.txt --no-compile
    install_requirements sql-tests/clients/requirements-dbt.txt --no-compile --no-warn-conflicts --upgrade --target "$VENV/dbt"
    install_requirements sql-tests/console/requirements-browser.txt --no-compile
    # Ubuntu has Chromium only as a snap. Without one, the console's test in a browser is skipped.
    if ! command -v chromium >/dev/null && grep -qx ID=debian /etc/os-release; then install_packages chromium; fi
    [[ -d $VENV/node/node_modules/pg-cursor ]] || npm install --silent --prefix "$VENV/node" pg@8.23.1 pg-cursor@2.22.1
}

# Every task builds the whole workspace in one profile, so that dependencies are compiled once.
cargo_() {
    cargo "$1" --release --workspace --locked "${@:2}"
}

task=${1:-}
shift || true
if ! command -v cargo >/dev/null; then
    echo "cargo is not on the PATH. Install Rust first: https://rustup.rs" >&2
    exit 1
fi
case $task in
    setup)
        setup
        setup_clients
        ;;
    demo)
        install_packages "${BUILD_PACKAGES[@]}"
        cargo_ build --bin oribi
        exec "$TARGET/release/oribi" demo "$@"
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
        "$VENV/bin/ruff" check --config sql-tests/pyproject.toml
        "$VENV/bin/ruff" format --check --config sql-tests/pyproject.toml
        "$VENV/bin/mypy" --config-file sql-tests/pyproject.toml
        shellcheck x .ci/run docker/*.sh server/package/{build.sh,prerm} sql-tests/shipping/stand-ins/*
        ;;
    bench)
        setup
        if [[ $* == *chdb* || $* == *datafusion* ]]; then install_requirements sql-tests/peers/requirements-peers.txt; fi
        cargo_ build
        exec "$TARGET/release/oribi-bench" "$@"
        ;;
    package)
        install_packages "${BUILD_PACKAGES[@]}" python3
        cargo_ build --bin oribi
        server/package/build.sh "$TARGET/release/oribi" "$TARGET/dist"
        ;;
    -h | --help | help)
        usage
        ;;
    *)
        usage >&2
        exit 2
        ;;
esac
