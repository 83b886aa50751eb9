use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[track_caller]
fn becomes(file: impl AsRef<[u8]>, old: &str, new: &str, expected: impl AsRef<[u8]>) {
    assert_eq!(edit(file.as_ref(), old, new, false).unwrap().bytes.as_bstr(), expected.as_ref().as_bstr());
}

#[track_caller]
fn refusal(file: impl AsRef<[u8]>, old: &str, new: &str) -> EditError {
    edit(file.as_ref(), old, new, false).unwrap_err()
}

#[test]
fn line_endings_stay_the_files_own() {
    becomes("a\r\nb\r\n", "a\nb", "a\nc", "a\r\nc\r\n");
    becomes("a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n");
    becomes("a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n");
    becomes("a\r\nb\nc\r\nd", "a\nb\nc\nd", "a\nB\nc\nD", "a\r\nB\nc\r\nD");
    becomes("a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n");
}

#[test]
fn a_model_can_change_line_endings_on_purpose() {
    becomes("a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", "a\nb\n");
}

#[test]
fn encodings_and_their_marks_survive() {
    becomes("\u{FEFF}x=1 # é", "x=1", "x=2", "\u{FEFF}x=2 # é");
    becomes(b"n=1\n# \xFC\n", "n=1", "n=2", b"n=2\n# \xFC\n");
    becomes(
        b"s = 'gr\xFC\xDF' + 1\n",
        "'gr\u{FFFD}\u{FFFD}' + 1",
        "'gr\u{FFFD}\u{FFFD}' + 2",
        b"s = 'gr\xFC\xDF' + 2\n",
    );
    becomes(b"\xFF\xFEx\0=\x001\0", "x=1", "é=2", b"\xFF\xFE\xE9\0=\x002\0");
    becomes(b"\xFE\xFF\0x\0\r\0\n", "x", "y\nz", b"\xFE\xFF\0y\0\r\0\n\0z\0\r\0\n");
}

#[test]
fn a_legacy_file_never_gains_utf8_or_a_guessed_byte() {
    assert_eq!(refusal(b"n=1 # \xFC\n", "n=1", "n='é'"), EditError::Encoding);
    assert_eq!(refusal(b"n=1 # \xFC\n", "n=1", "n='\u{FFFD}'"), EditError::Encoding);
    assert_eq!(refusal(b"a\xFC b\xE9\n", "a\u{FFFD} b\u{FFFD}", "b\u{FFFD}"), EditError::Encoding);
}

#[test]
fn a_tolerant_match_flattens_nothing() {
    becomes(
        "“q” – x  \nsay(“a”)  \nend\n",
        "say(\"a\")\nend",
        "say(\"a\")\nstop",
        "“q” – x  \nsay(“a”)  \nstop\n",
    );
}

#[test]
fn new_lines_take_the_files_indentation() {
    becomes(
        "f {\n\tgo()\n}\n",
        "    go()",
        "    if x {\n        go()\n    }",
        "f {\n\tif x {\n\t\tgo()\n\t}\n}\n",
    );
    becomes("    a\n        b\n", "\ta\n\t\tb", "\ta\n\t\tb\n\t\t\tc", "    a\n        b\n            c\n");
    becomes("if a:\n  b\n", "if a:\n    b", "if a:\n    if c:\n        b", "if a:\n  if c:\n    b\n");
    becomes(
        "\tif a {\n\t\tb\n\t}\n",
        "if a {\n    b\n}",
        "if a {\n    c\n}\nd",
        "\tif a {\n\t\tc\n\t}\n\td\n",
    );
}

#[test]
fn a_block_lands_at_its_real_depth() {
    becomes(
        "        a\n        b\n",
        "    a\n    b",
        "    a\n    x\n        y",
        "        a\n        x\n            y\n",
    );
    becomes("        a\n", "    a", "    a\n    b", "        a\n        b\n");
    becomes("    if a:\n        b\n", "if a:\n    b", "if a:\n    b\nc", "    if a:\n        b\n    c\n");
    becomes(
        "    if a:\n        b\n",
        "if a:\n        b",
        "if a:\n        b\n    c",
        "    if a:\n        b\n    c\n",
    );
}

#[test]
fn code_that_nests_differently_is_other_code() {
    assert!(matches!(refusal("if a:\n    b\nc\n", "if a:\n    b\n    c", "x"), EditError::Missing { .. }));
}

#[test]
fn imagined_code_is_refused_with_the_real_text() {
    let error = refusal("fn z() {}\nfn a() {\n    real();\n}\n", "fn a() {\n    made_up();\n}", "");
    assert!(error.to_string().contains("2|fn a() {\n3|    real();\n4|}"), "{error}");
}

#[test]
fn pasted_line_numbers_never_reach_the_file() {
    becomes("a\n", "7 | a", "7 | a\n0 | b", "a\nb\n");
    becomes("if a:\n    b\n", "1|if a:\n2|    b", "if a:\n    c", "if a:\n    c\n");
    becomes("a\n\nb\n", "     1\ta\n     2\t\n     3\tb", "     1\ta\n     2\tc", "a\nc\n");
    assert_eq!(refusal("a\nb\n", "a\nb", "1|a\n2|c"), EditError::Gutter);
}

#[test]
fn a_markdown_table_is_not_mistaken_for_a_gutter() {
    becomes("1 | a\r\n2 | b\r\n", "1 | a\n2 | b", "1 | a\n2 | c", "1 | a\r\n2 | c\r\n");
    assert!(matches!(refusal("1 | a\n", "2 | a", "2 | b"), EditError::Missing { .. }));
}

#[test]
fn several_matches_need_all() {
    assert_eq!(refusal("x\nx\n", "x", "y"), EditError::Ambiguous { lines: vec![1, 2] });
    assert_eq!(refusal("x\nx\nx\n", "x\nx", "y"), EditError::Ambiguous { lines: vec![1, 2] });
    assert_eq!(refusal("\tx\n\t\tx\n", "  x", "  y"), EditError::Ambiguous { lines: vec![1, 2] });
    let edited = edit(b"\tx\n\t\tx\n", "  x", "  y", true).unwrap();
    assert_eq!((edited.places, &edited.bytes[..]), (2, &b"\ty\n\t\ty\n"[..]));
}

#[test]
fn a_placeholder_cannot_replace_code() {
    let code: String = (0..300).map(|n| format!("step({n});\n")).collect();
    let elided = rewrite(code.as_bytes(), "step(0);\n// ...others as before\n");
    assert!(matches!(elided, Err(EditError::Placeholder(_))));
    assert_eq!(rewrite(code.as_bytes(), "steps(300);\n").unwrap(), b"steps(300);\n");
}

#[test]
fn a_rewrite_keeps_the_files_form() {
    assert_eq!(
        rewrite("\u{FEFF}a\r\nb\r\n".as_bytes(), "a\nc\nd\n").unwrap(),
        "\u{FEFF}a\r\nc\r\nd\r\n".as_bytes()
    );
    assert_eq!(rewrite(b"# \xFC\nn=1\n", "# \u{FFFD}\nn=2\n").unwrap(), b"# \xFC\nn=2\n");
    assert_eq!(rewrite(b"", "a\n").unwrap(), b"a\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn bytes_outside_the_match_survive(
        head in prop::collection::vec(1..0xEFu8, 0..60),
        tail in prop::collection::vec(1..=0xFFu8, 0..60),
        new in "[a-z \t\n]{0,30}",
    ) {
        let file = [&head[..], b"\n\tfirst_line\r\n\t\tsecond_line\n", &tail].concat();

        let bytes = edit(&file, "  first_line\n    second_line", &new, false).unwrap().bytes;

        prop_assert!(bytes.starts_with(&[&head[..], b"\n"].concat()) && bytes.ends_with(&[b"\n", &tail[..]].concat()));
        let words = |bytes: &[u8]| bytes.to_str_lossy().split_whitespace().collect::<Vec<_>>().join(" ");
        prop_assert_eq!(words(&bytes[head.len()..bytes.len() - tail.len()]), words(new.as_bytes()));
    }

    #[test]
    fn an_exact_edit_of_plain_text_is_a_plain_replacement(
        head in "[a-c \t\n]{0,20}", old in "X[a-c \t\n]{0,12}", tail in "[a-c \t\n]{0,20}", new in "[a-cé \t\n]{0,20}",
    ) {
        let edited = edit(format!("{head}{old}{tail}").as_bytes(), &old, &new, false).unwrap();
        prop_assert_eq!(edited.bytes.to_str_lossy(), format!("{head}{new}{tail}"));
    }

    #[test]
    fn no_input_panics(file in "[ab1| \t\r\n]{0,24}", old in "[ab1| \t\r\n]{0,8}", new in "[ab1| \t\r\n]{0,8}", all: bool) {
        if let Ok(edited) = edit(file.as_bytes(), &old, &new, all) {
            prop_assert_ne!(edited.bytes, file.into_bytes());
        }
    }
}

#[test]
fn text_that_is_only_alike_never_matches_part_of_a_word() {
    assert!(matches!(refusal("\tx = 10\n", "  x = 1", "  x = 2"), EditError::Missing { .. }));
    assert!(matches!(refusal("max = \"a\"\n", "x = “a”", "x = 1"), EditError::Missing { .. }));
}

#[test]
fn fuzz_edits() {
    // The file, `old` and `new`.
    let seeds = [
        "def f():\r\n\tif a:\r\n\t\tb(“x”)  \r\n\tc\r\n¦if a:\n    b(\"x\")\n¦if a:\n  if é:\n    b()\n",
        "a\n  b\n    c\n  b\n¦  2\t  b\n  3\t    c¦  2\t  b\n  3\t    d\n# ... rest of the code",
        "\u{FEFF}x = 1 \u{FFFD}\n\n\ty\n¦\n y¦\n  z\n",
    ];
    tiller_testkit::Mutants::of(seeds).try_each(|text| {
        let [file, old, new] = text.splitn(3, '¦').collect::<Vec<_>>()[..] else { return };
        let legacy = file.as_bytes().replace("\u{FFFD}", b"\xFC");
        for (file, all) in [(file.as_bytes(), false), (&legacy, true)] {
            let edited =
                edit(file, old, new, all).map(|edited| edited.bytes).into_iter().chain(rewrite(file, new));
            edited.for_each(|bytes| assert!(bytes.is_utf8() || !file.is_utf8()));
        }
    });
}

#[test]
fn fuzz_patches() {
    let seeds = [
        "diff --git a/f b/g\nrename from f\nrename to g\n--- a/f\n+++ \"b/\\303\"\n@@ -1,2 +1,2 @@ def f():\n a\n-\tb\n+\tc\n@@ -4 +4,0 @@\n-é\n\\ No newline at end of file\n",
        "*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ a\n-    b\n+    c\n*** End of File\n*** Add File: h\n+x\n*** End Patch",
    ];
    tiller_testkit::Mutants::of(seeds).try_each(|patch| {
        for file in diff::parse(patch).unwrap_or_default() {
            assert!(
                hunks::apply("a\r\n\tb\na\né".as_bytes(), &file.hunks)
                    .ok()
                    .is_none_or(|bytes| bytes.is_utf8())
            );
        }
    });
}
