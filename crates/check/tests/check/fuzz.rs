//! Any output can be read, and any two states of a file compared.

use std::path::Path;

use tiller_check::{original_tests, read};
use tiller_testkit::Mutants;

#[test]
fn fuzz_output() {
    let samples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/check/output")).unwrap();
    let mut samples: Vec<_> =
        samples.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    samples.sort();
    Mutants::of(samples)
        .try_each(|output| assert_ne!(read(1, output).status, tiller_core::report::CheckStatus::Passed));
}

#[test]
fn fuzz_original_tests() {
    let files = [
        (
            "src/lib.rs",
            "fn a<'x>() -> char { /* é */ '\"' }\n#[cfg(test)]\nmod t {\n #[test]\n fn b() { r#\"}\"#; }\n}\n",
        ),
        ("package.json", r#"{"name": "a", "scripts": {"test": "jest"}, "jest": {"testMatch": ["a"]}}"#),
        ("pyproject.toml", "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-k a'\n"),
        ("Cargo.toml", "[package]\nname = 'a'\n[[test]]\nname = 'b'\n[lib]\ntest = true\n"),
        ("Makefile", "T = a \\\n b\ntest: build\n\tpytest $(T)\nbuild:\n\tcc a.c\n"),
        ("setup.cfg", "[metadata]\nname = a\n[tool:pytest]\naddopts = -x\n"),
    ];
    Mutants::of(files.map(|(_, text)| text)).try_each(|after| {
        for (path, before) in files {
            original_tests(Path::new(path), Some(before.as_bytes()), Some(after.as_bytes()), "make test");
            original_tests(Path::new(path), Some(after.as_bytes()), Some(before.as_bytes()), "make test");
        }
    });
}
