//! Masking and unmasking. Tokens are assembled at run time, so that no scanner takes them for real ones.

use std::borrow::Cow;

use proptest::prelude::*;
use tiller_guard::secret::{Secrets, is_dotenv, is_secret_name};

const DOTENV: &str = "\u{feff}# local settings\r\n\
    export STRIPE_SECRET=\"plum tree 4471\" # billing\r\n\
    DB_PASS=walrus\r\n\
    POSTGRES_PASSWORD=postgres\r\n\
    AUTH_ENABLED=true\r\n\
    TOKEN_FILE=/run/secrets/token\r\n\
    DATABASE_URL=postgres://app:Tr0ub4dor@db/app\r\n\
    BROKEN_KEY=\"left-open-9981\r\
    # OLD_TOKEN=retired-5523-token\r\n\
    SIGNING_KEY=\"first-line-0001\r\nsecond-line-0002\"\r\n\
    APP_NAME=calculator-service\r\n";
const VALUES: [&str; 9] = [
    "env-value-7731",
    "env-value-7731-longer",
    "mödel-këy-2210",
    "plum tree 4471",
    "Tr0ub4dor",
    "left-open-9981",
    "retired-5523-token",
    "first-line-0001",
    "second-line-0002",
];

fn salted(salt: u8) -> Secrets {
    let env = [
        ("CI_TOKEN", VALUES[0]),
        ("apiKey", VALUES[1]),
        ("SSH_AUTH_SOCK", "/tmp/agent.1"),
        ("EDITOR", "editor-9000"),
    ];
    let env = env.into_iter().map(|(name, value)| (name.into(), value.into()));
    Secrets::gather(env, &[DOTENV.into()], &[VALUES[2], "ollama", ""], [salt; 32])
}

fn random(length: usize) -> String {
    "aB3dE5gH7jK9".chars().cycle().take(length).collect()
}

fn tokens() -> Vec<String> {
    let mut tokens =
        [("ghp_", 36), ("github_pat_", 82), ("sk-", 48), ("sk-proj-", 100), ("sk-ant-api03-", 95)]
            .map(|(prefix, length)| format!("{prefix}{}", random(length)))
            .to_vec();
    tokens.push(format!("AKIA{}", random(16).to_uppercase()));
    tokens.push(format!("eyJ{}.eyJ{}.{}", random(20), random(30), random(43)));
    tokens
}

fn key_label(which: &str) -> String {
    format!("-----{which} RSA PRIVATE KEY-----")
}

/// The masked text, with each placeholder as `#`.
fn hidden(text: &str) -> String {
    let masked = salted(1).mask(text).into_owned();
    let mut parts = masked.split("[secret-");
    parts.next().into_iter().chain(parts.map(|part| &part[9..])).collect::<Vec<_>>().join("#")
}

#[test]
fn a_name_is_secret_when_a_whole_part_of_it_says_so() {
    for name in
        "GITHUB_TOKEN api_key authToken AWS_SECRET_ACCESS_KEY npm_config__auth PGPASSWORD DB_PASS KEY2"
            .split(' ')
    {
        assert!(is_secret_name(name), "{name}");
    }
    for name in "PATH PWD KEYBOARD GIT_AUTHOR_NAME MONKEY TOKENIZERS_PARALLELISM MAX_TOKENS GIT_CONFIG_KEY_0"
        .split(' ')
    {
        assert!(!is_secret_name(name), "{name}");
    }
    assert!([".env", ".env.local", "prod.env"].into_iter().all(is_dotenv));
    assert!(![".env.example", ".env.local.sample", "example.env", "env.py"].into_iter().any(is_dotenv));
}

#[test]
fn known_values_and_known_shapes_are_masked_wherever_they_stand() {
    for secret in VALUES.map(String::from).into_iter().chain(tokens()) {
        for frame in ["@", "key=\"@\".", "\x1b[31m@\x1b[0m", "a\\n@\\n", "é @ é", "\n-@\n"] {
            assert_eq!(hidden(&frame.replace('@', &secret)), frame.replace('@', "#"), "{secret}");
        }
    }
    assert_eq!(hidden("redis://:p@ss9@cache:6379/0"), "redis://:#@cache:6379/0");
    assert_eq!(hidden(&format!("https://{}:other1@host", tokens()[0])), "https://#:#@host");
    assert_eq!(
        hidden(&format!("aws_secret_access_key = {}/+a\n", random(37))),
        "aws_secret_access_key = #\n"
    );
}

#[test]
fn a_wordlike_value_is_masked_only_beside_its_name() {
    assert_eq!(hidden("DB_PASS=walrus, the walrus operator"), "DB_PASS=#, the walrus operator");
}

#[test]
fn a_private_key_is_masked_line_by_line() {
    for between in ["\n", "\r\n", "\\n", "\n  12\t", "\n+"] {
        let key =
            [key_label("BEGIN"), random(64), random(64), "Zm9vYg==".into(), key_label("END"), random(64)];
        let expected = [&key[0], "#", "#", "#", &key[4], &key[5]];
        assert_eq!(hidden(&key.join(between)), expected.join(between));
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    let label = format!("if pem.startswith('{}'): parseThePrivateKeyNow(pem)", key_label("BEGIN"));
    for text in [
        "POSTGRES_PASSWORD=postgres AUTH_ENABLED=true /run/secrets/token /tmp/agent.1",
        "editor-9000 ollama calculator-service",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
        "let token = lexer.next_token(); password = os.environ['PASSWORD']",
        "a-task-runner-with-2-Long-names-and-many-more-words .sk-spinner-double-bounce-child-element-2",
        "http://localhost:8080/a@b postgres://postgres:postgres@db",
        "https://u:${PASS}@h https://u:$PASS@h ftp://%s:%s@h",
        "npm_package_dependencies_typescript ASIAPACIFICREGIONALOFFICE [secret-santa]",
        &label,
    ] {
        assert!(matches!(salted(1).mask(text), Cow::Borrowed(_)), "{}", salted(1).mask(text));
    }
}

#[test]
fn a_placeholder_depends_only_on_the_value_and_the_salt() {
    assert_eq!(salted(1).mask(VALUES[0]), salted(1).mask(VALUES[0]));
    assert_ne!(salted(1).mask(VALUES[0]), salted(2).mask(VALUES[0]));
    assert_ne!(salted(1).mask(VALUES[0]), salted(1).mask(VALUES[1]));
    assert_eq!(format!("{:?}", salted(1)), "Secrets { .. }");
}

#[test]
fn a_file_met_later_is_masked_by_streams_already_open() {
    let secrets = salted(1);
    let mut stream = secrets.stream();
    std::thread::scope(|scope| _ = scope.spawn(|| secrets.learn_dotenv("LATE_TOKEN='late-value-42'")));
    assert!(stream.push("late-value-42\n").starts_with("[secret-"));
}

#[test]
fn a_stream_holds_back_only_what_may_start_a_secret() {
    let mut stream = salted(1).stream();
    assert_eq!(stream.push("Running 3 tests, all ok"), "Running 3 tests, all ok");
    assert_eq!(stream.push(" with env-val"), " with ");
    assert_eq!(stream.push("idation on."), "env-validation on.");
    let endless = format!(" https://user:{}", "z".repeat(100_000));
    assert!(stream.push(&endless).len() >= endless.len() - 8192);
}

#[test]
fn a_placeholder_turns_back_only_in_the_file_that_holds_its_value() {
    let secrets = salted(1);
    let edited = secrets.mask(DOTENV).replace("calculator", "adder");
    assert_eq!(secrets.unmask(&edited, DOTENV).unwrap(), DOTENV.replace("calculator", "adder"));

    let placeholder = secrets.mask("Tr0ub4dor");
    assert_eq!(secrets.unmask(&placeholder, "print()").unwrap_err().placeholder, placeholder);
    assert!(secrets.unmask(&placeholder[..14], DOTENV).is_err(), "a miscopied placeholder is refused");
    assert_eq!(secrets.unmask("[secret-00000000]!", "see [secret-00000000]").unwrap(), "[secret-00000000]!");
}

/// Secrets, their parts, and what stands around them, in any order.
fn texts() -> impl Strategy<Value = String> {
    let glue = "\n|\r\n| |-|=|.|:|@|/|\\|\\n|é|y|://|https://u:|DB_PASS=|walrus|env-|eyJ|sk-|\
        AKIA|ASIA|ghp_|[secret-|\x1b[1m|secret_access_key=";
    let mut pieces: Vec<String> = glue.split('|').chain(VALUES).map(String::from).chain(tokens()).collect();
    pieces.extend([key_label("BEGIN"), key_label("END"), random(9), random(18), random(64), " ".repeat(150)]);
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn masking_hides_every_value_keeps_lines_and_can_be_repeated_or_undone(text in texts()) {
        let secrets = salted(1);
        let masked = secrets.mask(&text);
        prop_assert!(!VALUES.iter().any(|value| masked.contains(value)));
        prop_assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(&secrets.mask(&masked), &masked);
        prop_assert_eq!(secrets.unmask(&masked, &text), Ok(Cow::from(&text)));
    }

    #[test]
    fn a_stream_gives_the_same_at_any_split(text in texts(), size in 1..40usize) {
        let secrets = salted(1);
        let mut stream = secrets.stream();
        let letters: Vec<char> = text.chars().collect();
        let shown: String = letters.chunks(size).map(|piece| stream.push(&String::from_iter(piece))).collect();
        prop_assert_eq!(shown + &stream.finish(), secrets.mask(&text));
    }

    #[test]
    fn a_malformed_dotenv_file_does_not_hide_its_last_line(junk in "[A_=:#'\"`\\\\é \r\n]{0,40}") {
        let secrets = salted(1);
        secrets.learn_dotenv(&format!("{junk}\nLAST_KEY=last-value-77"));
        prop_assert_ne!(secrets.mask("last-value-77"), "last-value-77");
    }
}
