//! The toolchains at hand, and which of a project's dependencies they lack.

use tiller_workspace::Jail;

use crate::{Ecosystem, Manifest, manifest, quoted};

const OWN_PROGRAMS: [&str; 3] = [".venv/bin", "venv/bin", "node_modules/.bin"];

/// Its arguments are the names of packages. Its first line keeps the project's own modules from being imported.
const MISSING_IN_PYTHON: &str = "import sys; sys.path = [folder for folder in sys.path if folder]
import importlib.metadata as m
gone = [name for name in dict.fromkeys(sys.argv[1:]) if not list(m.distributions(name=name))]
print(\"Python packages missing:\", \", \".join(gone) or \"none\")";

/// The project's own copy of a program, or else its name.
pub(crate) fn program(jail: &Jail, name: &str) -> String {
    let mut own = OWN_PROGRAMS.iter().map(|folder| format!("{folder}/{name}"));
    own.find(|path| jail.root().join(path).is_file()).unwrap_or_else(|| name.into())
}

/// A script that prints each toolchain's version, and what the top folder's manifests need and lack.
///
/// It downloads nothing, and writes nothing into the project.
pub fn environment_script(jail: &Jail) -> String {
    let (python, manifests) = (program(jail, "python3"), manifest::at_top(jail));
    let versions = [
        ("Python", format!("{python} --version")),
        ("Node", "node --version".into()),
        ("Go", "GOTOOLCHAIN=local go version".into()),
        ("Rust", "cargo --version".into()),
    ];
    let ask = |(name, command)| format!("printf '{name}: '; {command} 2>/dev/null || echo 'not installed'");
    let mut lines = Vec::from(versions.map(ask));
    let of = |ecosystem| manifests.iter().filter(move |it: &&Manifest| it.ecosystem == ecosystem);
    let needed = |ecosystem| of(ecosystem).flat_map(|it| &it.dependencies).map(|it| it.name.as_str());

    if of(Ecosystem::Python).next().is_some() {
        let names: Vec<_> = needed(Ecosystem::Python).map(quoted).collect();
        lines.push(format!("{python} -c {} {}", quoted(MISSING_IN_PYTHON), names.join(" ")));
    }
    if of(Ecosystem::Node).next().is_some() {
        let is_there =
            |name: &str| jail.root().ancestors().any(|it| it.join("node_modules").join(name).exists());
        let gone = needed(Ecosystem::Node).filter(|name| !is_there(name)).collect::<Vec<_>>().join(", ");
        let gone = if gone.is_empty() { "none" } else { &gone };
        lines.push(format!("echo {}", quoted(&format!("Node packages missing: {gone}"))));
    }
    let resolve = |what: &str, command: &str| {
        format!(
            "{command} >/dev/null && echo '{what} missing: none' || echo '{what} could not be resolved offline'"
        )
    };
    if of(Ecosystem::Go).next().is_some() {
        lines.push(resolve(
            "Go modules",
            "GOTOOLCHAIN=local GOPROXY=off go list -mod=readonly -deps -test ./...",
        ));
    }
    if of(Ecosystem::Rust).next().is_some() {
        lines.push(match jail.root().join("Cargo.lock").exists() {
            true => resolve("Rust crates", "cargo tree --frozen --workspace"),
            false => "echo 'Rust crates: there is no Cargo.lock to check against'".into(),
        });
    }
    lines.join("\n")
}
