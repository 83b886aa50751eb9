//! Slash commands.

use serde_json::json;

use super::*;

/// Two turns, which each write a file.
fn two_turns(project: &Project) -> (Model, Terminal) {
    let model = Model::scripted([
        write("a.txt", "alpha\n"),
        say("Made a."),
        write("b.txt", "beta\n"),
        say("Made b."),
        say("Later."),
    ]);
    let mut terminal = open(project, &model, &["make a"]);
    terminal.rests_at("changed: a.txt").enters("make b").rests_at("changed: b.txt");
    (model, terminal)
}

#[test]
fn rewind_previews_and_takes_back_the_files_and_the_conversation() {
    let project = Project::empty();
    let (model, mut terminal) = two_turns(&project);

    terminal
        .enters("/rewind")
        .shows("before which prompt?")
        .types("\r")
        .shows("What goes back?")
        .shows("-beta");
    assert!(project.has("b.txt"));
    terminal.types("\r").shows("Rewound 1 prompt").enters("etter").rests_at("Later.");

    assert_eq!((project.has("a.txt"), project.has("b.txt")), (true, false));
    assert_eq!(model.told(), "make a\nmake better");
    project.turn(&model, &["resume", "and now"]).unchanged();
    assert_eq!(model.told(), "make a\nmake better\nand now");
}

#[test]
fn rewind_can_take_back_only_the_files_or_only_the_conversation() {
    let project = Project::empty();
    let (model, mut terminal) = two_turns(&project);

    terminal.enters("/rewind").shows("before which prompt?").types(DOWN).types("\r");
    terminal.shows("What goes back?").types(UP).types("\r").rests_at("Undid turn 1");
    assert_eq!((project.has("a.txt"), project.has("b.txt")), (false, false));
    terminal.enters("/redo").rests_at("Redid turn 1: a.txt");

    terminal.enters("/rewind").shows("before which prompt?").types(DOWN).types("\r");
    terminal
        .shows("What goes back?")
        .types(DOWN)
        .types("\r")
        .shows("Rewound 2 prompts")
        .types("\r")
        .rests_at("Later.");
    assert!(project.has("a.txt"));
    assert_eq!(model.told(), "[Tiller] a.txt changed in work that is no longer shown.\nmake a");
}

#[test]
fn an_undo_from_another_terminal_is_noticed() {
    let project = Project::empty();
    let (model, mut terminal) = two_turns(&project);

    project.tiller(&["undo"]).succeeds();
    terminal.enters("/undo").rests_at("Undid turn 1: a.txt").enters("now what?").rests_at("Later.");

    assert_has(&model.told(), "Your changes to b.txt were undone.");
    assert_only_grew(&model);
}

#[test]
fn resume_picks_an_earlier_session_and_shows_it_again() {
    let (project, model) =
        (Project::empty(), Model::scripted([say("Apples."), say("Pears."), say("Still apples.")]));
    project.turn(&model, &["ask", "name a red fruit"]).succeeds();
    project.turn(&model, &["ask", "name a green fruit"]).succeeds();
    open(&project, &model, &["--continue", "--mode", "learn"]).rests_at("Pears.").shows("learn/tutor");

    let mut terminal = open(&project, &model, &[]);
    terminal
        .enters("/resume")
        .shows("name a green fruit")
        .enters("red fr")
        .rests_at("› name a red fruit\n\nApples.");
    terminal.enters("sure?").rests_at("Still apples.");

    assert_eq!(model.told(), "name a red fruit\nsure?");
}

#[test]
fn a_fork_keeps_the_conversation_and_new_drops_it() {
    let project = Project::empty();
    let model = Model::scripted([say("One."), say("Two."), say("Three."), say("Four.")]);
    let original = project.turn(&model, &["ask", "first"]).result["session"].as_str().unwrap().to_owned();
    let mut terminal = open(&project, &model, &["--resume", &original]);

    terminal.rests_at("One.").enters("/fork").rests_at("goes back").enters("in the fork").rests_at("Two.");
    assert_only_grew(&model);
    project.turn(&model, &["resume", &original, "in the original"]).unchanged();
    assert_eq!(model.told(), "first\nin the original");
    terminal.enters("/new").rests_at("a new session").enters("afresh").rests_at("Four.");
    assert_eq!(model.told(), "afresh");
}

#[test]
fn a_mode_is_picked_with_a_preview_and_outlives_a_compaction() {
    let project =
        Project::empty().with(".tiller/modes/research/paper.md", "# Ours\n\nRead it our way.\n\nAnd more.");
    let model = Model::scripted([say("One."), say("My notes."), say("Two.")]);
    let mut terminal = open(&project, &model, &[]);

    terminal.enters("/research ").shows("paper (the project's)").types(DOWN).shows("Read it our way.");
    terminal
        .types("\r")
        .shows("research/paper ·")
        .rests_at("leaves it")
        .enters("/research wh")
        .rests_at("Whiteboard");
    terminal.enters("an idea").rests_at("One.").enters("/compact the risks").rests_at("now holds");
    assert_has(&model.told(), "Make no call. the risks");
    terminal.enters("go on").rests_at("Two.");

    assert_eq!(model.told().matches("You think aloud").count(), 1);
    assert_has(&model.told(), "Your notes: My notes.");
    assert_lacks(&model.told(), "our way");
}

#[test]
fn the_model_and_the_approval_level_change_within_a_session() {
    let listing = json!({"data": [{"id": Model::NAME}, {"id": "larger"}]});
    let (project, model) = (Project::empty(), Model::scripted([shell("ls")]).serving("/v1/models", listing));
    let mut terminal = open(&project, &model, &[]);

    terminal
        .enters("/model larg")
        .rests_at("now uses larger")
        .enters("/approval paranoid")
        .shows("approval paranoid");
    terminal.enters("look around").shows("every command does").types(ESC).rests_at("interrupted");

    assert_eq!(model.requests()[0]["model"], "larger");
}

#[test]
fn the_commands_that_tell_something_answer() {
    let (project, model) = (Project::with_a_bug(), Model::scripted([say("Hello.")]));
    let mut terminal = open(&project, &model, &["say hello"]);

    terminal.rests_at("Hello.").enters("/test").rests_at("failed: 1 of 2 tests pass").shows("check failed");
    terminal.enters("/status").shows("Check   python").shows("Server  http");
    terminal.enters("/help").shows("/learn [NAME]").enters("/mcp").shows("tiller mcp add");
    terminal.enters("/export calc.py").shows("calc.py exists").types("\x03").enters("/export talk.md");
    wait_until(|| project.has("talk.md"));
    assert_has(&project.text("talk.md"), "Hello.");
    terminal.enters("/copy").sees("\x1b]52;c;SGVsbG8u\x07");
}

#[test]
fn review_reads_the_sessions_changes_afresh_and_offers_its_requests_as_a_prompt() {
    let (project, review) = (Project::empty(), "a.txt:1: say more\nVERDICT: REQUEST CHANGES");
    let model = Model::scripted([write("a.txt", "alpha\n"), say("Made a."), say(review), say("Noted.")]);
    let mut terminal = open(&project, &model, &["make a"]);

    terminal.rests_at("changed: a.txt").enters("/review").shows("review: changes requested");
    assert_has(&model.told(), "+alpha");
    assert_lacks(&model.requests()[2].to_string(), "Made a.");

    terminal.shows("› A reviewer requests").types("\r").rests_at("Noted.");
    assert_eq!(model.told(), "make a\nA reviewer requests these changes:\na.txt:1: say more");
}
