//! `tiller top`, with the test as the person at the keyboard.

use serde_json::json;
use tiller_testkit::*;

use crate::fleet::{Fleet, UNTIL_GO};
use crate::record::rows::each;

fn top(fleet: &Fleet) -> Terminal {
    let mut command = fleet.project.launcher(&fleet.model, &["top"]);
    command.env_remove("TILLER_NO_INPUT");
    let mut terminal = Terminal::start(command);
    terminal.shows("tiller top");
    terminal
}

trait Person {
    /// Waits for a row that holds all of these.
    fn has_row(&mut self, parts: &[&str]) -> &mut Self;
}

impl Person for Terminal {
    #[track_caller]
    fn has_row(&mut self, parts: &[&str]) -> &mut Self {
        self.until(&parts.join(" "), |it| {
            it.text().lines().any(|row| parts.iter().all(|part| row.contains(part)))
        })
    }
}

#[test]
fn the_session_that_waits_comes_first_and_goes_on_once_it_is_allowed() {
    let fleet = Fleet::new();
    fleet.create("asker", "echo allowed > note.txt", &["--approval", "paranoid"]);
    fleet.create("busy", UNTIL_GO, &[]);
    fleet.reaches("asker", "waiting");
    assert_eq!(each(&fleet.tiller(&["top"]).result, "name"), json!(["asker", "busy"]));

    let mut top = top(&fleet);

    top.has_row(&["1 waiting", "1 working", "load", "mem"])
        .has_row(&["busy", "working", "tiller", "M ", "shell"]);
    top.has_row(&["› asker", "waiting"]).shows("This needs approval").types("y");
    top.shows("it is the check").types("y");
    top.has_row(&["› asker", "idle", "✓ verified"]).shows("changed: note.txt").types("\t").shows("+allowed");
    top.resize(160, 30).has_row(&["SESSION", "│ asker"]);
    assert_eq!(top.types("q").exit(), 0);
    assert!(top.is_restored() && !top.text().contains("tiller top"));
}

#[test]
fn keys_create_land_send_pause_resume_and_stop() {
    let fleet = Fleet::new();
    let mut top = top(&fleet);

    top.shows("No session is open")
        .types("c")
        .pastes("touch first")
        .types("\r")
        .has_row(&["›", "✓ verified"]);

    top.types("ly").until("the landing", |_| fleet.project.has("first"));
    top.types("s")
        .shows("Send to")
        .types(UNTIL_GO)
        .types("\r")
        .has_row(&["›", "working"])
        .shows("● shell until");
    top.types("p").has_row(&["›", "pausing"]).types("p").has_row(&["›", "working"]);
    top.types("xn").pastes("xy").types("x").shows("Stop ");
    assert_eq!(fleet.tiller(&["top"]).result["items"][0]["state"], "working");
    top.types("y").has_row(&["›", "stopped", "interrupted"]);
    top.types("sgo on\r").shows("error: session").types("s").has_row(&["› go on"]);
}

#[test]
fn a_refusal_carries_its_message_and_attaching_comes_back() {
    let fleet = Fleet::new();
    fleet.create("asker", "touch \x1b]0;owned\x07", &["--approval", "paranoid"]);
    fleet.create("other", "true", &[]);
    let mut top = top(&fleet);

    top.types("/ask\r").shows("This needs approval").types("mnot that\r").has_row(&["› asker", "unchanged"]);

    assert_has(&json!(fleet.model.requests()).to_string(), "not that");
    assert_lacks(&top.text(), "other");
    top.types("\r").shows("› Say what to do").types("\x04").has_row(&["› asker", "idle"]);
    assert_lacks(&top.screen(), "\x1b]0;");
    assert_eq!(top.signal(Signal::TERM).exit(), 130);
    assert!(top.is_restored());
}

#[test]
fn a_session_with_a_question_waits_until_an_answer_is_chosen() {
    let ask = call("question_ask", json!({"text": "Which colour?", "choices": ["red", "green"]}));
    let fleet = Fleet { model: Model::scripted([ask]), ..Fleet::new() };
    fleet.create("asker", "paint it", &[]);
    fleet.wait("asker");

    top(&fleet)
        .has_row(&["asker", "waiting", "Which"])
        .shows("2 green")
        .types("2")
        .has_row(&["asker", "idle"]);

    wait_until(|| fleet.model.told().contains("green"));
}

#[test]
fn a_session_that_was_started_elsewhere_is_shown_and_cannot_be_steered() {
    let fleet = Fleet::new();
    fleet.project.hook("claude-code", "elsewhere", "UserPromptSubmit", json!({"prompt": "go"}));

    top(&fleet).has_row(&["elsewhere", "working", "claude-code"]).types("x").shows("can only be watched");
}

#[test]
fn a_flood_of_keys_is_drawn_at_most_ten_times_a_second_at_any_size() {
    let fleet = Fleet::new();
    ["one", "two"].into_iter().for_each(|name| _ = fleet.create(name, "true", &[]));
    let (began, mut top) = (std::time::Instant::now(), top(&fleet));
    let frames = |top: &Terminal| top.screen().matches("\x1b[?2026h").count() as u128;

    while frames(&top) < 15 {
        let size = fastrand::u16(2..30);
        top.types("jk\t").resize(size * 6, size);
        std::thread::yield_now();
    }

    assert!(frames(&top) <= began.elapsed().as_millis() / 100 + 1);
    assert_eq!(top.types("q").exit(), 0);
}
