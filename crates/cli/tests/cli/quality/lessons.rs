//! `session judge` and `memory distill`.

use super::*;

const GRADES: &str = "completion: 5\nadherence: 4\nefficiency: 3\ncomment: One edit did it.";
const LESSONS: &str = "Lessons:\n- **error**: `add` had its sign flipped.\ndecision: Money is kept in cents\npattern: Use tabs.";

fn with_a_session() -> (Project, Value) {
    let project = Project::with_a_bug().with_settings("memory.remember = false");
    let turn = project.run(&Model::scripted([edit("calc.py", "a - b", "a + b"), say("Flipped it.")]));
    (project, turn.result["session"].clone())
}

#[test]
fn grades_are_kept_beside_the_counters_as_an_opinion() {
    let (project, session) = with_a_session();
    let show = ["session", "show", session.as_str().unwrap()];
    let before = project.tiller(&show).result;
    project.turn(&Model::scripted([say("Good work!")]), &["session", "judge"]).refused(70, "gave no grades");
    let model = Model::scripted([say(GRADES)]);

    let judged = project.turn(&model, &["session", "judge"]);

    assert_eq!(judged.succeeds().result["session"], session);
    for part in ["Flipped it.", "2 steps", "went from failing to passing"] {
        assert_has(&model.told(), part);
    }
    let after = project.tiller(&show).result;
    assert_eq!((&before["opinion"], &after["opinion"]), (&Value::Null, &judged.result["opinion"]));
    assert_eq!((&after["record"], &after["outcome"]), (&before["record"], &before["outcome"]));
    let words = "completion 5/5, adherence 4/5, efficiency 3/5, in the opinion of the model scripted";
    assert_has(&project.plainly(&show).stdout, words);
}

#[test]
fn lessons_are_only_proposed_until_they_are_accepted() {
    let ((project, _), model) = (with_a_session(), Model::scripted([say(LESSONS)]));
    project.tiller(&["memory", "add", "Money is kept in cents."]).succeeds();
    let notes = || each(&project.tiller(&["memory", "list", "--tag", "distilled"]).result["items"], "text");

    let proposed = Ran::of(&mut project.launcher(&model, &["memory", "distill"]));

    assert_eq!((&*proposed.stdout, notes()), ("`add` had its sign flipped.\nUse tabs.\n", json!([])));
    assert_has(&model.told(), "Flipped it.");

    let mut terminal = Terminal::start(project.launcher(&model, &["memory", "distill"]));
    terminal.shows("sign flipped").shows("Keep this note?").types("n");
    terminal.until("the second question", |it| it.text().matches("Keep this note?").count() == 2).types("y");
    assert_eq!((terminal.exit(), notes()), (0, json!(["Use tabs."])));

    project.turn(&model, &["memory", "distill", "--accept"]).succeeds();
    assert_eq!(notes(), json!(["`add` had its sign flipped.", "Use tabs."]));
    assert_eq!(model.requests().len(), 3);
}
