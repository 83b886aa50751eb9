//! `tiller review`.

use super::*;

#[test]
fn any_diff_can_be_reviewed_and_git_is_left_as_it_was() {
    let project = Project::with_passing_tests().with(".env", "API_TOKEN=old-secret-value\n").committed();
    project.sh("git checkout -qb topic; echo committed > a.txt; git add a.txt; git commit -qm a");
    project.sh(
        "echo staged > b.txt; git add b.txt; echo untracked > c.txt; echo API_TOKEN=new-secret-value > .env",
    );
    project.sh("git diff --cached > ../staged.patch");
    let before = project.tree();

    for (arguments, shown) in [
        (&[][..], [false, true, true]),
        (&["main"], [true, true, true]),
        (&["main..topic"], [true, false, false]),
        (&["HEAD^!"], [true, false, false]),
        (&["--staged"], [false, true, false]),
        (&["../staged.patch"], [false, true, false]),
    ] {
        let model = Model::scripted([say(APPROVE)]);

        project.turn(&model, &[&["review"], arguments].concat()).succeeds();

        let told = model.told();
        assert_eq!(
            ["+committed", "+staged", "+untracked"].map(|line| told.contains(line)),
            shown,
            "{arguments:?}"
        );
        assert_lacks(&told, "secret-value");
    }
    assert_eq!(project.tree(), before);
    project.turn(&Model::scripted([]), &["review", "mian"]).refused(64, "`mian` is no commit");
    project.turn(&Model::scripted([]), &["review", "topic..topic"]).refused(64, "no change to review");
}

#[test]
fn a_request_for_changes_exits_1_with_each_file_and_line() {
    let (project, model) = (Project::with_passing_tests(), Model::scripted([say(OBJECT)]));

    let mut command = project.launcher(&model, &["review", "-", "--task", "document add"]);
    let ran = Ran::fed(&mut command, "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-a\n+b\n");

    let shown =
        "calc.py:2: `add` has no docstring\n\nchanges requested, in the opinion of the model scripted\n";
    assert_eq!((ran.code, &*ran.stdout), (1, shown));
    assert_has(&model.told(), "<task>\ndocument add");
}

#[test]
fn a_sessions_review_is_counted_with_its_turn() {
    let project = Project::with_a_bug();
    let model = Model::scripted([edit("calc.py", "a - b", "a + b"), say("Flipped it."), say(APPROVE)]);
    let session = project.run(&model).result["session"].clone();

    project.turn(&model, &["review", "--session", session.as_str().unwrap()]).succeeds();

    assert_has(&model.told(), "went from failing to passing");
    let last = &project.tiller(&["metrics", "last"]).result["items"][0];
    assert_eq!((&last["session"], &last["reviews_passed"]), (&session, &json!(1)));
}
