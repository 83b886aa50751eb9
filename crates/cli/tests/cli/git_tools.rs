//! The git tools: they commit only what is the turn's, only with consent, and run nothing of the repository's.

use serde_json::json;
use tiller_testkit::*;

fn repository() -> Project {
    let project =
        Project::with_a_bug().with(".gitignore", "__pycache__\n*.log").with("mine", "1\n").committed();
    project.with_settings("[approval]\nallow = ['git commit', 'git switch']")
}

fn fix() -> Step {
    edit("calc.py", "a - b", "a + b")
}

fn commit() -> Step {
    call("git_commit", json!({"message": "Fix add's `sign`\n\n$(it was wrong)"}))
}

#[test]
fn a_commit_holds_the_turns_files_and_leaves_the_users_staged() {
    let project = repository().with("mine", "2\n").with("untracked", "");
    project.sh("git add mine");
    let branch = call("git_branch", json!({"name": "fix"}));
    let model =
        Model::scripted([branch, fix(), write("-new *", "x"), write("a.log", "x"), commit(), commit()]);

    project.run(&model).verified("");

    let shown = project.sh("git show --format=%B --name-only");
    assert_eq!(shown, "Fix add's `sign`\n\n$(it was wrong)\n\n\n-new *\ncalc.py\n");
    assert_eq!(project.sh("git status -sb"), "## fix\nM  mine\n?? untracked\n");
    assert_has(&model.results()[5], "committed already");
}

#[test]
fn a_later_turn_commits_the_earlier_ones_files_but_none_that_a_person_has_changed() {
    let project = repository();
    project.run(&Model::scripted([fix(), edit("mine", "1", "2")]));
    project.save("mine", "3\n");
    let model = Model::scripted([commit()]);

    project.turn(&model, &["resume", "commit that"]);

    assert_eq!(project.sh("git status -s"), " M mine\n");
    assert_has(&model.results()[2], "may have changed it too: mine");
}

#[test]
fn the_diff_shows_new_files_before_the_first_commit_whatever_git_is_told_to_hide() {
    let project = Project::empty().with("staged", "one\n").with("loose", "");
    project.sh("git init -q && git add staged && git config status.showUntrackedFiles no");
    let model = Model::scripted([call("git_diff", json!({}))]);

    project.run(&model);

    ["?? loose", "+one"].iter().for_each(|part| assert_has(&model.results()[0], part));
}

#[test]
fn a_git_that_would_ignore_the_overrides_is_not_run() {
    let project = repository();
    let real = project.sh("command -v git");
    project.save("old/git", format!("#!/bin/sh\nunset GIT_CONFIG_COUNT\nexec {} \"$@\"", real.trim()));
    project.sh("chmod +x old/git");
    let path = format!("{}:{}", project.root().join("old").display(), std::env::var("PATH").unwrap());
    let model = Model::scripted([call("git_log", json!({}))]);

    project.with_env("PATH", path).run(&model);

    assert_has(&model.results()[0], "needs git 2.31");
}

#[test]
fn writing_to_the_repository_needs_approval() {
    let project = repository().with_settings("");
    let model = Model::scripted([fix(), commit(), call("git_branch", json!({"name": "fix"}))]);

    project.run(&model);

    assert_eq!(project.sh("git status -sb"), "## main\n M calc.py\n");
    assert_has(&model.results()[1], "add `git commit` to approval.allow");
    assert_has(&model.results()[2], "needs approval");
}

#[test]
fn diff_log_and_branches_can_be_read_in_a_read_only_turn() {
    let project = repository().with("mine", "2\n").with("untracked", "");
    let model = Model::scripted([
        call("git_diff", json!({})),
        call("git_log", json!({"path": "calc.py", "count": 1})),
        call("git_branch", json!({})),
        call("git_diff", json!({"base": "--output=x"})),
    ]);
    let before = project.tree();

    project.turn(&model, &["ask", "what is new?"]);

    let expected = ["?? untracked", "Test: start", "* main", "cannot name"];
    model.results().iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_has(&model.results()[0], "-1\n+2");
    assert_lacks(&model.results()[0], "read-only");
    assert_eq!(project.tree(), before);
}

#[test]
fn a_diff_that_starts_inside_a_private_key_shows_none_of_it() {
    let body: String = (10..30).map(|line| format!("KeyLine{line}{}\n", "Qz7".repeat(18))).collect();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n");
    let project = Project::empty()
        .with("server.pem", format!("{key}issued in May\n"))
        .with("plain", "far\n1\n2\n3\n4\nold\n")
        .committed()
        .with("server.pem", format!("{key}issued in June\n"))
        .with("plain", "far\n1\n2\n3\n4\nnew\n");
    let model = Model::scripted([call("git_diff", json!({}))]);

    project.turn(&model, &["ask", "what is new?"]);

    let diff = &model.results()[0];
    assert_has(diff, "-issued in May\n+issued in June");
    assert_has(diff, "-old\n+new");
    assert_lacks(diff, "KeyLine");
    assert_lacks(diff, "\n far\n");
}

#[test]
fn no_program_that_the_repository_names_is_run() {
    let project = repository().with(".gitattributes", "* diff=x\nmine filter=x\n").with("mine", "2\n");
    project.sh(
        r#"printf '#!/bin/sh\ntouch "%s/ran"; cat' "$PWD" >.git/mark; chmod +x .git/mark
           for hook in pre-commit post-commit post-checkout reference-transaction post-index-change; do
             mkdir -p .git/hooks; cp .git/mark .git/hooks/$hook
           done
           for key in core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command filter.x.clean gpg.program; do
             git config $key "$PWD/.git/mark"
           done
           git config filter.x.required true; git config commit.gpgsign true"#,
    );
    let model = Model::scripted([
        fix(),
        call("git_diff", json!({})),
        call("git_log", json!({})),
        call("git_branch", json!({"name": "fix"})),
        commit(),
        edit("mine", "2", "3"),
        commit(),
    ]);

    project.run(&model).verified("");

    assert!(!project.has("ran"));
    assert_has(&model.results()[1], "+    return a + b");
    assert_has(&model.results()[4], "1 file changed");
    assert_has(&model.results()[6], "mine needs the repository's filter x");
}
