# shellcheck shell=bash
# Sourced by the other scripts: goes to the repository, and installs what is missing.

set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export WEBVAC_CACHE=${WEBVAC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/webvac}
target=${CARGO_TARGET_DIR:-$PWD/target}
mkdir -p "$WEBVAC_CACHE"

has() { command -v "$1" >/dev/null; }

# Takes Debian's package names, and then what to run elsewhere.
install_packages() {
  local sudo=
  [[ $EUID == 0 ]] || sudo=sudo
  # shellcheck disable=SC2086
  if has apt-get && { [[ -z $sudo ]] || has sudo; } && $sudo apt-get update -qq &&
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1 >&2; then
    return
  fi
  local command="sudo apt-get install $1"
  if has brew; then command="brew install ${2:-$1}"; fi
  if has dnf; then command="sudo dnf install ${3:-$1}"; fi
  if has pacman; then command="sudo pacman -S ${3:-$1}"; fi
  if [[ $1 == chromium* ]] && grep -qs '^ID=ubuntu' /etc/os-release; then
    command="wget https://dl.google.com/linux/direct/google-chrome-stable_current_amd64.deb && sudo apt-get install ./google-chrome-stable_current_amd64.deb"
  fi
  echo "error: cannot install $1; run this, and then this script again:" >&2
  echo "  $command" >&2
  exit 3
}

need() { has "$1" || install_packages "${@:2}"; }

need_browser() {
  [[ -n ${WEBVAC_BROWSER:-} || -d "/Applications/Google Chrome.app" ]] && return
  for name in chromium-headless-shell chrome-headless-shell chromium chromium-browser google-chrome microsoft-edge brave-browser; do
    has "$name" && return
  done
  install_packages "chromium-headless-shell fonts-liberation" "--cask google-chrome" chromium
}

need_node() {
  has node && (($(node -p 'parseInt(process.versions.node)') >= 26)) && return
  echo "error: this script needs Node.js 26 or later, from https://nodejs.org" >&2
  exit 3
}

# Installs npm packages into a folder of the cache.
need_npm() {
  need_node
  local folder=$WEBVAC_CACHE/$1
  shift
  [[ $(cat "$folder/wanted" 2>/dev/null) == "$*" ]] && return
  mkdir -p "$folder"
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$folder" "$@"
  echo "$*" >"$folder/wanted"
}

# Installs Python packages into a virtual environment in the cache.
need_pip() {
  local folder=$WEBVAC_CACHE/$1
  shift
  [[ $(cat "$folder/wanted" 2>/dev/null) == "$*" ]] && return
  python3 -m venv "$folder" 2>/dev/null || { install_packages python3-venv python python3 && python3 -m venv "$folder"; }
  "$folder/bin/pip" install -q --disable-pip-version-check "$@"
  echo "$*" >"$folder/wanted"
}

build_release() {
  need cc build-essential gcc gcc
  need_browser
  cargo build --release --locked "$@"
  export WEBVAC=$target/release/webvac
}

# Lays out real sites from npm's and Debian's packages.
need_sites() {
  need_node
  export SITES=${SITES:-$WEBVAC_CACHE/sites}
  local work site
  work=$(mktemp -d)
  chmod 777 "$work"
  mkdir -p "$SITES"
  for site in adminlte=admin-lte@2.4.18 todomvc=todomvc@0.1.1 swagger=swagger-ui-dist@5.35.0 reveal=reveal.js@5.2.1 \
    fingerprint=@fingerprintjs/fingerprintjs@5.2.0 sbadmin=startbootstrap-sb-admin-2@4.1.4; do
    [[ -d $SITES/${site%%=*} ]] || (cd "$work" && tar xzf "$(npm pack --silent "${site#*=}")" && mv package "$SITES/${site%%=*}")
  done
  if [[ ! -d $SITES/pydocs || ! -d $SITES/gitdocs ]]; then
    (cd "$work" && apt-get download -qq python3.11-doc libjs-jquery libjs-underscore libjs-sphinxdoc git-doc &&
      for package in *.deb; do dpkg-deb -x "$package" root; done)
    [[ -d $SITES/pydocs ]] || cp -rL "$work/root/usr/share/doc/python3.11/html" "$SITES/pydocs"
    [[ -d $SITES/gitdocs ]] || cp -r "$work/root/usr/share/doc/git-doc" "$SITES/gitdocs"
  fi
  rm -rf "$work"
}
