#!/usr/bin/env bash
# Installs sharpbit from a git URL and from packaged crates, deletes the sources, and uses it.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
# Cargo names its own copy of a repository after the folder.
repository="$work/sharpbit-install-$$"
readonly root work repository

forget_sources() {
    rm -rf "$repository" "$work/crates" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$(basename "$repository")"-*
}

# Cargo takes a git checkout as immutable, so a later run would install this run's builds in place of its own tree's.
remove_own_builds() {
    find "$root"/target/debug/build/sharpbit*/* -maxdepth 0 -newer "$work/start-time" -exec rm -rf {} +
}
touch "$work/start-time"
trap 'forget_sources; remove_own_builds; rm -rf "$work"' EXIT

# A package has no profile. With the workspace's own, the dependencies that the tests built are used again.
install() {
    local -a settings=(opt-level=1 debug=false debug-assertions=false overflow-checks=false incremental=false)
    settings+=(package.sharpbit{,-compiler}.opt-level=0)
    cargo install --quiet --locked --debug --root "$work/$1" --target-dir "$root/target" "${settings[@]/#/--config=profile.dev.}" "${@:2}"
}

use() (
    export PATH="$work/$1/bin:$PATH" SHARPBIT_CACHE="$root/target/cache"
    # Of what the tests built there, only the dependencies are used again.
    rm -rf "$SHARPBIT_CACHE/sharpbit/sources"
    mkdir "$work/$1/project" && cd "$work/$1/project"
    awk 'BEGIN { print "flow,heat,leak,hot"
        for (row = 0; row < 400; row++) print 9 * (row % 2) + rand() "," 9 * (int(row / 2) % 2) + rand() "," row % 2 "," int(row / 2) % 2 }' >all.csv
    head -n 301 all.csv >train.csv
    sed 2,301d all.csv >test.csv

    sharpbit demo --epochs 1
    test -s sharpbit-demo/report.html
    sharpbit train train.csv --labels leak,hot --board microbit -o pump.sbit
    sharpbit audit pump.sbit test.csv --emulate microbit --require 0.9
    sharpbit export pump.sbit --board microbit -o bundle
    make -C bundle/example
    sharpbit audit pump.sbit test.csv --emulate microbit --firmware bundle/example/firmware.elf --require 0.9
    sharpbit export pump.sbit --lang rust --board microbit -o models
    sharpbit cargo check --quiet --manifest-path models/Cargo.toml --target thumbv6m-none-eabi --target-dir "$root/target/tmp/crates"
)

mkdir -p "$repository" "$work/crates"
git -C "$root" ls-files -z --cached --others --exclude-standard | tar -C "$root" --null -T - -cf - | tar -C "$repository" -xf -
cd "$repository"
git init --quiet && git add --all
git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet --message "The tree under test"
cargo package --quiet --workspace --locked --no-verify --target-dir "$work/packages"
for crate in "$work"/packages/package/*.crate; do
    tar -C "$work/crates" -xzf "$crate"
done

cd "$work"
install from-git --git "file://$repository" sharpbit

# These stand in for the registry.
mkdir crates/.cargo
{
    echo '[patch.crates-io]'
    for package in sharpbit-{runtime,model,data,compiler,trainer}; do
        printf '%s.path = "%s"\n' "$package" "$work/crates/$package"-*
    done
} >crates/.cargo/config.toml
(cd crates/sharpbit-[0-9]* && cargo fetch --quiet && install from-crates --path .)

forget_sources
for kind in from-git from-crates; do
    use "$kind" >/dev/null
    echo "The install $kind works"
done
