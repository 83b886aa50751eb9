//! What holds for any text that a model could write.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tiller_core::message::ToolSpec;

use super::markers::{CLOSERS, ELEMENTS, OPENERS};
use super::{Sieve, Vocabulary, literal};

fn tools() -> [ToolSpec; 1] {
    let parameters = json!({"properties": {"text": {"type": "string"}}, "required": ["text"]});
    [ToolSpec { name: "write".into(), description: String::new(), parameters }]
}

fn markup() -> impl Strategy<Value = Vec<&'static str>> {
    const SCRAPS: &[&str] = &[
        "<think>",
        "</think>",
        "`",
        "```",
        "```json\n",
        "\n",
        " ",
        "é",
        "write",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "\"",
        "\\",
        "<",
        ">",
        ":",
        "Ok.",
        "text=",
        "{\"name\":",
        "<parameter=text>",
        "</parameter>",
        "</function>",
        "<|end|>",
        "<tool_response>",
        r#"{"name":"write","arguments":{"text":"a"}}"#,
    ];
    let tokens = prop::sample::select([OPENERS, CLOSERS, ELEMENTS].concat());
    prop::collection::vec(prop_oneof![4 => prop::sample::select(SCRAPS), 1 => tokens], 0..16)
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn how_a_stream_is_cut_changes_nothing(scraps in markup(), in_thought: bool) {
        let (tools, text) = (tools(), scraps.concat());
        let vocabulary = Vocabulary::new(&tools, []);
        let sift = |pieces: Vec<&str>| {
            let mut sieve = Sieve::new(&vocabulary, in_thought);
            pieces.into_iter().for_each(|piece| sieve.push(piece));
            let sifted = sieve.finish();
            (sifted.text, sifted.reasoning, sifted.calls)
        };
        prop_assert_eq!(sift(text.split_inclusive(|_| true).collect()), sift(vec![&text]));
    }

    #[test]
    fn arguments_survive_a_trailing_comma_and_no_prefix_of_them_is_taken_for_whole(text in "[ -~é\n\t😀]{0,24}") {
        let arguments = json!({"text": text});
        let sloppy = format!("{{\"text\": {},}}", Value::from(text));
        prop_assert_eq!(literal::value(&sloppy), Ok(arguments));
        prop_assert!(sloppy.char_indices().all(|(cut, _)| literal::object(&sloppy[..cut]).is_err()));
    }
}

#[test]
fn fuzz_recovery() {
    let seeds = [
        "<think>Hm.</think>I'll write. <tool_call>\n{\"name\": \"write\", \"arguments\": {\"text\": \"\\u00e9\"}}\n</tool_call>",
        "For example:\n```json\n[{'tool': 'write', args: {text: r'''a''', n: [1, True,]}}]\n```\n`x`",
        "<function=write>\n<parameter=text>\na</b>\n</parameter>\n</function><tool_response>",
        "[TOOL_CALLS]write[CALL_ID]a1[ARGS]{\"text\": \"a\"}[write(text=\"a\"), write(text='b')]",
        "<tool_call>write<arg_key>text</arg_key><arg_value>a</arg_value></tool_call><|im_end|>",
        "<|channel|>analysis<|message|>a<|end|><|channel|>commentary to=functions.write json<|message|>{text:<|\"|>a<|\"|>}",
    ];
    let tools = tools();
    let vocabulary = Vocabulary::new(&tools, []);
    tiller_testkit::Mutants::of(seeds).try_each(|text| {
        let mut sieve = Sieve::new(&vocabulary, false);
        text.split_inclusive(|_| true).for_each(|piece| sieve.push(piece));
        let (streamed, whole) = (sieve.finish(), Sieve::sift(&vocabulary, text));
        assert_eq!((streamed.text, streamed.calls), (whole.text, whole.calls));
        super::Call::from_wire(text, text, &vocabulary);
        super::Call::from_wire(text, "", &vocabulary);
    });
}
