# Makes sure that Rust can build Tiller, and runs cargo on the workspace.

# Cargo judges freshness by modification time, so two clones must not share a build folder.
target=${CARGO_TARGET_DIR:-$cache/target/$(basename "$root")-$(cksum <<<"$root" | cut -d' ' -f1)}
[[ $target == /* ]] || target=$PWD/$target
tiller=$target/release/tiller

# Prints the minor version of the Rust in use, or 0.
rust_in_use() {
  local version
  version=$(cargo --version 2>/dev/null) || version=1.0.0
  cut -d. -f2 <<<"$version"
}

need_rust() {
  local wanted
  wanted=$(sed -n 's/^rust-version = "1\.\([0-9]*\).*/\1/p' "$root/Cargo.toml")
  need cc "install a C compiler (apt install build-essential, dnf install gcc, or xcode-select --install)"
  has cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  (($(rust_in_use) >= wanted)) && return
  has rustup || fail "Tiller needs Rust 1.$wanted or later, and rustup is not installed" "get it from https://rustup.rs"
  rustup toolchain install "1.$wanted" --profile minimal --no-self-update >&2
  export RUSTUP_TOOLCHAIN=1.$wanted
  PATH=$(dirname "$(rustup which cargo)"):$PATH
}

need_test_tools() {
  need_rust
  need_python
  need git "install it with your package manager"
  need make "install it with your package manager"
  need node "install Node.js 20 or later"
}

# workspace COMMAND ARGS...
# Tests run cargo on scratch projects, which must not inherit Tiller's build folder.
workspace() (
  cd "$root"
  unset CARGO_TARGET_DIR
  cargo "$1" --locked --target-dir "$target" "${@:2}"
)

# Builds $tiller, with any $TILLER_FEATURES. The subshell keeps the choice of toolchain away from the user's own project.
build_tiller() (
  need_rust
  local quiet=--quiet
  if [[ ! -x $tiller ]]; then
    say "Building Tiller. This takes a few minutes, once."
    quiet=
  fi
  workspace build --release --package tiller-cli --features "${TILLER_FEATURES:-}" ${quiet:+"$quiet"} </dev/null
)
