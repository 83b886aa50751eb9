//! The Telegram bot, against a local server.

mod server;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tiller_testkit::*;

use self::server::{OWNER, TOKEN, Telegram};
use crate::fleet::{Fleet, UNTIL_GO};

const STRANGER: i64 = 666;
const KEY: &str = "sk-live-4f9a1c07b2e4d8aa";

/// A running bot, which is killed when it is dropped.
struct Bot {
    process: Child,
    code: Option<String>,
}

impl Bot {
    fn start(fleet: &Fleet, flags: &[&str]) -> Self {
        let mut command =
            fleet.project.launcher(&fleet.model, &[&["--json", "telegram", "start"], flags].concat());
        command.env("TILLER_TELEGRAM_TOKEN", TOKEN).env("SHOP_API_KEY", KEY).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let first = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self {
            process,
            code: serde_json::from_str::<Value>(&first).unwrap()["pairing_code"].as_str().map(String::from),
        }
    }

    fn pairing(&self) -> String {
        format!("/start {}", self.code.as_ref().unwrap())
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn unpaired(flags: &[&str]) -> (Telegram, Fleet, Bot) {
    let telegram = Telegram::start();
    let fleet = Fleet::new().with_settings(&telegram.settings());
    let bot = Bot::start(&fleet, flags);
    (telegram, fleet, bot)
}

fn paired(flags: &[&str]) -> (Telegram, Fleet, Bot) {
    let (telegram, fleet, bot) = unpaired(flags);
    telegram.say(&bot.pairing()).hears("Paired");
    (telegram, fleet, bot)
}

fn sessions(fleet: &Fleet) -> usize {
    fleet.session(&["list"])["items"].as_array().unwrap().len()
}

#[test]
fn it_obeys_nobody_until_a_code_pairs_one_user_once_and_only_in_private() {
    let (telegram, fleet, bot) = unpaired(&[]);
    let from_stranger = |text| telegram.deliver("message", Telegram::message(STRANGER, text));
    let in_group = |text| {
        let mut message = Telegram::message(OWNER, text);
        message["chat"] = json!({"id": -5, "type": "group"});
        telegram.deliver("message", message);
    };
    let code = bot.pairing();
    ["/run true", "/start", "/start 0000000000000000"].into_iter().for_each(from_stranger);
    in_group(&code);

    telegram.say("/run true").say(&code);

    [&*code, "/run true", "/status"].into_iter().for_each(from_stranger);
    in_group("/run true");
    telegram.deliver("message", json!({"of": "an unknown shape"}));
    telegram.say("/status@tiller_bot").hears("No session is open");
    assert_eq!(telegram.sent().iter().map(|it| &it["chat_id"]).collect::<Vec<_>>(), [OWNER, OWNER]);
    drop(bot);
    let bot = Bot::start(&fleet, &["--pair"]);
    telegram.say("/run true").deliver("message", Telegram::message(STRANGER, &bot.pairing()));
    wait_until(|| telegram.sent().last().unwrap()["chat_id"] == STRANGER);
    assert_eq!(sessions(&fleet), 0);
}

#[test]
fn a_run_is_approved_with_a_button_and_can_be_read_and_rolled_back() {
    let (telegram, fleet, _bot) = paired(&["--approval", "paranoid"]);

    let asked = telegram.say("/run echo '<b>hello</b>' > note.txt").hears("needs approval");

    telegram.press(STRANGER, &asked, "Refuse");
    telegram.press(OWNER, &asked, "Allow");
    telegram.press(OWNER, &telegram.hears("it is the check"), "Allow");
    let ended = telegram.hears(": verified");
    assert_has(ended["text"].as_str().unwrap(), "changed: note.txt");
    assert_eq!((telegram.calls("answerCallbackQuery"), telegram.calls("editMessageReplyMarkup")), (2, 2));
    telegram.press(OWNER, &asked, "Refuse");
    telegram.hears("no longer waiting");
    assert!(telegram.say("/diff").hears("+<b>hello</b>").get("parse_mode").is_none());
    telegram.say("/logs").hears("● shell echo");
    let note = std::path::Path::new(fleet.session(&["show"])["workspace"].as_str().unwrap()).join("note.txt");
    assert!(note.exists());
    telegram.say("/rollback").hears("Undid turn 1");
    assert!(!note.exists());
}

#[test]
fn it_answers_while_a_task_runs_and_a_reply_reaches_the_session_that_it_is_about() {
    let (telegram, fleet, _bot) = paired(&[]);
    fleet.project.tiller(&["memory", "add", "Money is kept in cents"]).succeeds();
    let started = telegram.say(&format!("/run {UNTIL_GO}")).hears("Started");
    fleet.create("other", "touch other", &["--approval", "paranoid"]);

    telegram.reply(&telegram.hears("other (touch other) needs approval"), "leave it alone");

    telegram.hears("other: unchanged");
    assert_has(&json!(fleet.model.requests()).to_string(), "leave it alone");
    telegram.say("/memory money").hears("kept in cents");
    telegram.say("/status").hears("shell until test");
    telegram.reply(&started, "/stop");
    telegram.hears(": interrupted");
    telegram.say("touch again").hears("changed: again");
}

#[test]
fn a_question_is_answered_with_a_button() {
    let (telegram, ask) = (Telegram::start(), json!({"text": "Which colour?", "choices": ["red", "green"]}));
    let fleet = Fleet { model: Model::scripted([call("question_ask", ask)]), ..Fleet::new() };
    let fleet = fleet.with_settings(&telegram.settings());
    let bot = Bot::start(&fleet, &[]);

    let asked = telegram.say(&bot.pairing()).say("/run paint it").hears("asks:\nWhich colour?");
    telegram.press(OWNER, &asked, "green");

    wait_until(|| fleet.model.told().contains("green"));
}

#[test]
fn a_429_is_waited_out_and_messages_keep_their_order_and_their_distance() {
    let (telegram, _fleet, _bot) = paired(&[]);
    telegram.state().flood = Some(3);

    telegram.say("/status").say("/nonsense").hears("there is no command /nonsense");

    assert_has(telegram.sent()[1]["text"].as_str().unwrap(), "No session is open");
    let gaps: Vec<_> = telegram.state().attempts.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    assert_eq!(gaps.len(), 3);
    assert!(gaps.iter().zip([1, 3, 1]).all(|(gap, least)| *gap >= Duration::from_secs(least)), "{gaps:?}");
}

#[test]
fn after_a_kill_no_update_runs_twice_and_no_news_is_lost() {
    let (telegram, fleet, bot) = paired(&[]);
    let kept = fleet.project.tiller_home().join("telegram/123456.json");
    let before_the_run = std::fs::read(&kept).unwrap();
    let restart = || {
        let mut state = telegram.state();
        state.unconfirmed = state.history.clone();
        drop(state);
        Bot::start(&fleet, &[])
    };
    telegram.say(&format!("/run {UNTIL_GO}")).hears("Started");
    drop(bot);
    let session = fleet.session(&["show"]);
    fleet.project.save(format!("{}/go", session["workspace"].as_str().unwrap()), "");
    fleet.wait(session["id"].as_str().unwrap());

    let bot = restart();

    telegram.hears(": unchanged");
    assert_eq!((&bot.code, sessions(&fleet)), (&None, 1));
    drop(bot);
    // As if it had died between acting on the update and marking it.
    std::fs::write(&kept, before_the_run).unwrap();
    let _bot = restart();
    wait_until(|| telegram.state().unconfirmed.is_empty());
    // After a quiet week, ids start anywhere.
    telegram.state().last_update = 5;
    telegram.say("/status").hears("tokens");
    assert_eq!(sessions(&fleet), 1);
}

#[test]
fn what_is_long_is_split_what_is_secret_is_masked_and_what_is_cut_cannot_be_allowed() {
    let (telegram, fleet, _bot) = paired(&[]);
    // The sessions were not started by the bot, so they do not know its secrets.
    fleet.create("long", &format!("seq 2000 > a.txt; echo {KEY} {TOKEN} 👍 > b.txt"), &[]);
    telegram.hears("long: verified");

    telegram.say("/diff long").hears("👍");

    fleet.create("huge", &format!("echo {} > c.txt", "x".repeat(20_000)), &["--approval", "paranoid"]);
    let buttons = &telegram.hears("There is more")["reply_markup"]["inline_keyboard"];
    assert_eq!((&buttons[0][0]["text"], &buttons[1]), (&json!("Refuse"), &Value::Null));
    let all: String = telegram.sent().iter().map(|it| it["text"].as_str().unwrap()).collect();
    assert_has(&all, &(1..=2000).map(|line| format!("+{line}\n")).collect::<String>());
    [KEY, &TOKEN[7..]].into_iter().for_each(|secret| assert_lacks(&all, secret));
    assert_eq!(telegram.sent().len(), telegram.state().attempts.len());
}

#[test]
fn a_bad_token_or_a_second_start_is_refused_and_the_token_is_never_shown() {
    let (telegram, fleet, _bot) = unpaired(&[]);
    let start = |token: &str| Ran::fed(fleet.project.command(binary()).args(["telegram", "start"]), token);

    start("").refused(64, "token is missing");
    start("1:a/../b").refused(64, "not of the form");
    start("1:wrong").refused(77, "does not know the bot's token");
    start(&format!("\u{FEFF}{TOKEN}\r\n")).refused(75, "already running");
    drop(telegram);
    assert_lacks(&start(TOKEN).refused(69, "cannot reach").stderr, TOKEN);
}
