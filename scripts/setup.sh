# shellcheck shell=bash
# Shared by run and tests/run: finds what is missing, installs it, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
missing=()

say() { printf '%s\n' "$*" >&2; }

# Each takes pairs of what to look for and the Debian package that holds it.
need_programs() {
	for pair; do
		PATH=$PATH:/usr/sbin command -v "${pair%%=*}" >/dev/null || missing+=("${pair#*=}")
	done
}

need_libraries() {
	for pair; do
		pkg-config --exists "${pair%%=*}" 2>/dev/null || missing+=("${pair#*=}")
	done
}

# need_clang_runtime NAME: clang, with its libclang_rt.NAME.
need_clang_runtime() {
	need_programs clang=clang
	compgen -G "$(clang -print-runtime-dir 2>/dev/null)/libclang_rt.$1*" >/dev/null ||
		missing+=(libclang-rt-dev)
}

need_to_build() {
	need_programs cc=build-essential make=make cmake=cmake ninja=ninja-build pkg-config=pkg-config
	need_libraries glib-2.0=libglib2.0-dev jansson=libjansson-dev libseccomp=libseccomp-dev \
		libcurl=libcurl4-openssl-dev libsystemd=libsystemd-dev libpcre2-8=libpcre2-dev \
		sqlite3=libsqlite3-dev libzstd=libzstd-dev libgcrypt=libgcrypt20-dev zlib=zlib1g-dev \
		libedit=libedit-dev md4c=libmd4c-dev libmicrohttpd=libmicrohttpd-dev openssl=libssl-dev
	[[ ! -e /etc/debian_version || -e /etc/ca-certificates.conf ]] || missing+=(ca-certificates)
}

install_missing() {
	((${#missing[@]})) || return 0
	local as_root=()
	if ((EUID != 0)); then as_root=(sudo); fi
	if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-true}" >/dev/null; then
		say "Install these packages, or your distribution's equivalents, and run this again:"
		say "  ${missing[*]}"
		exit 1
	fi
	say "Installing${as_root[0]:+ with sudo}: ${missing[*]}"
	"${as_root[@]}" apt-get update -qq >&2
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null
	missing=()
}

# Runs a command, and shows its output only if it fails. Stdin and stdout stay the user's.
quietly() {
	local output
	if ! output=$("$@" 2>&1 </dev/null); then
		say "$output"
		return 1
	fi
}

# configure FOLDER [CMAKE_FLAG...]
configure() {
	quietly cmake -S "$root" -B "$1" -G Ninja "${@:2}"
}
