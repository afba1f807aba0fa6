# shellcheck shell=bash
# Shared by tests/cluster/run and tests/systems/run, which work in Debian trees of their own.
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/setup.sh"

# The one that this machine's apt uses.
debian_mirror() {
	# shellcheck disable=SC2016 # for apt
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
		{ say "apt knows no mirror of Debian; run apt-get update" && return 1; }
}

# debian_tree FOLDER SUITE [MMDEBSTRAP_FLAG...]: makes it, unless it is there.
debian_tree() {
	local mirror
	if [[ -d $1 ]]; then return; fi
	need_programs mmdebstrap=mmdebstrap
	install_missing
	mirror=$(debian_mirror)
	rm -rf "$1.new"
	mkdir -p "$1.new"
	quietly unshare --mount mmdebstrap "${@:3}" --dpkgopt=force-unsafe-io "$2" "$1.new" "$mirror"
	mv "$1.new" "$1"
}

# copy_source FOLDER: all that git does not ignore. A build folder that is there stays.
copy_source() {
	mkdir -p "$1"
	find "$1" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	git -C "$root" ls-files -z --cached --others --exclude-standard |
		tar -C "$root" --create --null --ignore-failed-read --files-from - | tar -C "$1" --extract
}
