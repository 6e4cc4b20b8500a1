# Set-up shared by the scripts in this folder, which source it. Everything goes inside the project's folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=${RULESIFT_VENV:-$root/.venv}

say() { printf '%s\n' "$@" >&2; }
fail() { say "$@"; exit 1; }

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python3.10}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            command -v "$candidate"
            return
        fi
    done
    fail "rulesift needs Python 3.10 or later. Install it, or name it: PYTHON=/path/to/python $0"
}

find_conda() {
    command -v micromamba || command -v mamba || command -v conda
}

# ensure_venv NAME PIP_ARGUMENT...: install once, and again when setup.py changes or the project moves.
ensure_venv() {
    local stamp="$venv/.installed-$1" wanted python
    shift
    wanted="$root $(cksum <"$root/setup.py")"
    if [[ -x $venv/bin/python && -f $stamp && $(<"$stamp") == "$wanted" ]]; then
        return
    fi
    say "Installing rulesift into $venv. The first time takes a few minutes."
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv "$venv" >&2 ||
            fail "Python could not make $venv. On Debian or Ubuntu: sudo apt-get install python3-venv"
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
    point_spark_submit_at_venv
    printf '%s\n' "$wanted" >"$stamp"
}

# PySpark's own launcher takes the first python3 on PATH, which has neither Spark nor rulesift.
point_spark_submit_at_venv() {
    printf '#!/usr/bin/env bash\nRULESIFT_VENV=%q exec %q "$@"\n' "$venv" "$root/scripts/spark-submit" \
        >"$venv/bin/spark-submit"
}

is_java_17() {
    local version
    version=$("$1" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [[ ${version:-0} -ge 17 ]]
}

# Spark takes JAVA_HOME if it is set, and otherwise the java on PATH.
ensure_java() {
    local own="$root/.java/lib/jvm" conda
    if [[ -n ${JAVA_HOME:-} ]] && is_java_17 "$JAVA_HOME/bin/java"; then
        return
    fi
    unset JAVA_HOME
    if is_java_17 java; then
        return
    fi
    if ! is_java_17 "$own/bin/java"; then
        conda=$(find_conda) ||
            fail "Spark needs Java 17 or later. Install it, then run this again:" "  $(java_install_line)"
        say "Installing Java 17 into $root/.java."
        rm -rf "$root/.java"
        "$conda" create --yes --quiet --prefix "$root/.java" --override-channels --channel conda-forge \
            openjdk=17 >&2 || fail "That failed. Install Java 17 or later with:" "  $(java_install_line)"
    fi
    export JAVA_HOME=$own
}

java_install_line() {
    if command -v apt-get >/dev/null; then
        echo "sudo apt-get update && sudo apt-get install -y $(newest_apt_java)"
    elif command -v dnf >/dev/null; then
        echo "sudo dnf install -y java-21-openjdk-headless"
    elif command -v pacman >/dev/null; then
        echo "sudo pacman -S jre21-openjdk-headless"
    elif command -v zypper >/dev/null; then
        echo "sudo zypper install java-21-openjdk-headless"
    elif command -v apk >/dev/null; then
        echo "sudo apk add openjdk21-jre-headless"
    else
        echo "brew install --cask temurin@21"
    fi
}

newest_apt_java() {
    if apt-cache show openjdk-21-jre-headless >/dev/null 2>&1; then
        echo openjdk-21-jre-headless
    else
        echo openjdk-17-jre-headless
    fi
}

# The reports' tests open a browser.
ensure_chromium() {
    if command -v chromium >/dev/null; then
        return
    fi
    if [[ $EUID -eq 0 ]] && command -v apt-get >/dev/null; then
        say "Installing Chromium for the report's test."
        apt-get update -qq >&2
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            chromium fonts-dejavu-core >/dev/null
    else
        say "Without Chromium on PATH, the report's browser test is skipped."
    fi
}

# The stores' tests run on real servers: HDFS from jars that Maven fetches, and MinIO.
ensure_test_bed() {
    local conda
    if ! command -v mvn >/dev/null && [[ $EUID -eq 0 ]] && command -v apt-get >/dev/null; then
        say "Installing Maven for the test bed."
        apt-get update -qq >&2
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends maven >/dev/null
    fi
    if [[ ! -x $root/.test-bed/minio/bin/minio ]] && conda=$(find_conda); then
        say "Installing MinIO into $root/.test-bed."
        "$conda" create --yes --quiet --prefix "$root/.test-bed/minio" --override-channels \
            --channel conda-forge minio-server >&2
    fi
}
