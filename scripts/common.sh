# Shared by the test scripts, which source it.

# Installs Debian packages, as root or through sudo.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "Install these packages, then run this again: $*" >&2
        exit 1
    fi
    echo "Installing: $*"
    sudo=""
    [ "$(id -u)" -eq 0 ] || sudo="sudo"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    # The tests start servers of their own, so the services that those packages have just started are not needed.
    for package; do
        case $package in postgresql | pgbouncer | rabbitmq-server | nats-server)
            [ ! -d /run/systemd/system ] || $sudo systemctl disable --quiet --now "$package" ;;
        esac
    done
}

# Exports ERELONG_BIN as an absolute path, by default that of the debug build. Call it before changing folder.
find_binary() {
    ERELONG_BIN=$(realpath -m "${ERELONG_BIN:-$(dirname "$0")/../target/debug/erelong}")
    export ERELONG_BIN
    [ -x "$ERELONG_BIN" ] || { echo "There is no $ERELONG_BIN; run cargo build, or set ERELONG_BIN." >&2; exit 1; }
}
