//! `session land`: only a merged result that passes the check reaches the branch.

use std::os::unix::process::CommandExt;

use super::*;

const CHECK: &str = "python3 -m unittest";

impl Fleet {
    /// Creates a session, and waits until its work is verified.
    #[track_caller]
    fn finish(&self, name: &str, prompt: &str) -> PathBuf {
        let workspace = self.create(name, prompt, &[]);
        self.wait(name).verified("");
        workspace
    }

    fn land(&self, arguments: &[&str]) -> Ran {
        self.tiller(&[&["session", "land"], arguments].concat())
    }

    fn subjects(&self) -> Vec<String> {
        self.project.sh("git log --format=%s main").lines().map(Into::into).collect()
    }

    fn landings(&self) -> Vec<String> {
        let all = self.session(&["landings", "--limit", "100"]);
        all["items"].as_array().unwrap().iter().map(|it| it["state"].as_str().unwrap().into()).collect()
    }

    /// Its sessions run `fix` when a landing comes back to them.
    fn mending(fix: &'static str) -> Self {
        let respond = move |request: &Value| match latest_prompt(request) {
            (prompt, _) if !prompt.contains("could not land") => obey(request),
            (_, 0) if !fix.is_empty() => shell(fix),
            _ => say("Done."),
        };
        Self { model: Model::responding(respond), ..Self::new() }.with_settings("memory.recall = false")
    }

    /// Each passes alone, but `user` calls what `rename` takes away.
    fn with_a_clash(self) -> Self {
        self.project.save("names.py", "OLD = 1\n");
        self.project.sh("git add -A && git commit -qm names");
        self.finish("rename", "sed -i s/OLD/NEW/ names.py");
        self.finish("user", "echo 'from names import OLD' > test_names.py");
        self.land(&["rename"]).succeeds();
        self
    }
}

#[track_caller]
fn ends(landing: &Ran, state: &str, code: i32, because: &str) {
    assert!(landing.result["state"] == state && landing.code == code, "expected {state}: {landing:#?}");
    assert_has(landing.result["reason"].as_str().unwrap(), because);
}

#[test]
fn a_session_lands_as_one_commit_beside_uncommitted_work() {
    let fleet = Fleet::mending("");
    fleet.create("notes", "echo one > notes.txt", &[]);
    fleet
        .project
        .sh("echo '# mine' >> calc.py; echo staged > staged.txt; git add staged.txt; echo x > loose");
    let status = fleet.project.sh("git status --porcelain");

    let landed = fleet.land(&["notes"]);

    ends(&landed, "landed", 0, "passed with 2 tests");
    assert_eq!(fleet.project.sh("git rev-parse main").trim(), landed.result["commit"]);
    assert_eq!(fleet.subjects(), ["echo one > notes.txt", "start"]);
    assert_eq!(
        (fleet.project.text("notes.txt"), fleet.project.sh("git status --porcelain")),
        ("one\n".into(), status)
    );
    ends(&fleet.land(&["notes"]), "landed", 0, "already");
    assert_eq!(fleet.session(&["list"])["items"].as_array().unwrap().len(), 1);

    fleet.session(&["send", "notes", "echo two > notes.txt"]);
    ends(&fleet.land(&["notes"]), "landed", 0, "passed");
    assert_eq!((fleet.project.text("notes.txt"), fleet.subjects().len()), ("two\n".into(), 3));
}

#[test]
fn uncommitted_work_in_the_way_blocks_the_landing() {
    let fleet = Fleet::new();
    fleet.finish("edit", "echo '# theirs' >> calc.py\necho new > fresh.txt\necho new > secret");
    let blocks = |script: &str, path: &str| {
        fleet.project.sh(script);
        let before = fleet.project.bytes(path);
        ends(&fleet.land(&["edit"]), "blocked", 75, &format!("uncommitted work in {path}"));
        assert_eq!((fleet.project.bytes(path), fleet.subjects().len()), (before, 1));
    };

    blocks("git config merge.autoStash true; echo '# mine' >> calc.py", "calc.py");
    blocks("git checkout calc.py; echo mine > fresh.txt", "fresh.txt");
    blocks("rm fresh.txt; echo secret >> .git/info/exclude; echo mine > secret", "secret");

    fleet.project.sh("git branch release");
    ends(&fleet.land(&["edit", "--into", "release"]), "landed", 0, "passed");
    assert_eq!(fleet.project.sh("git show release:secret; cat secret"), "new\nmine\n");
    fleet.land(&["edit", "--into", "main~0"]).refused(64, "no branch");
}

#[test]
fn two_sessions_that_each_pass_but_fail_together_do_not_both_land() {
    let fleet = Fleet::mending("").with_a_clash();

    let second = fleet.land(&["user"]);

    ends(&second, "failed", 70, "test_names");
    assert_has(&fleet.model.told(), "cannot import name 'OLD'");
    assert_eq!(fleet.landings(), ["failed", "landed"]);
    assert!(!fleet.project.has("test_names.py"));
    fleet.project.sh(CHECK);
    ends(&fleet.land(&["user", "--unverified", "--rounds", "0"]), "failed", 70, "test_names");
}

#[test]
fn what_a_session_started_from_lands_only_if_that_is_asked_for() {
    for (take, files) in [("own", "notes.txt\n"), ("all", "draft.txt\nnotes.txt\n")] {
        let fleet = Fleet::new();
        fleet.project.sh("git switch -qc draft && touch draft.txt && git add -A && git commit -qm draft");
        fleet.finish("notes", "touch notes.txt");
        fleet.project.sh("git switch -q main");

        fleet.land(&["notes"]).refused(64, "main does not have");
        fleet.land(&["notes", "--into", "tiller/notes"]).refused(64, "own branch");
        fleet.land(&["notes", "--take", take]).succeeds();

        assert_eq!(fleet.project.sh("git diff --name-only HEAD~1"), files);
    }
}

#[test]
fn a_hold_stops_a_landing_in_its_check() {
    let (fleet, sleeper) = (Fleet::new(), Sleeper::unique());
    fleet.finish("notes", "touch notes.txt");
    let land = ["session", "land", "notes", "--check", &sleeper.to_string()];
    let landing = Running::start(&mut fleet.project.launcher(&fleet.model, &land));
    wait_until(|| fleet.landings() == ["checking"]);

    fleet.confirmed(&["hold", "place", "--project", ".", "--stop", "--reason", "enough"]).succeeds();

    assert!([75, 130].contains(&landing.wait().code) && !sleeper.is_running());
    assert_eq!(fleet.subjects(), ["start"]);
}

#[test]
fn a_failure_that_the_session_mends_lands_on_the_next_try() {
    let fleet = Fleet::mending("sed -i s/OLD/NEW/ test_names.py").with_a_clash();

    ends(&fleet.land(&["user"]), "landed", 0, "passed");

    assert_eq!(fleet.landings(), ["landed", "failed", "landed"]);
    assert_eq!(fleet.project.text("test_names.py"), "from names import NEW\n");
}

#[test]
fn a_conflict_goes_back_to_the_session_and_its_markers_never_land() {
    for (fix, state, code, notes) in [
        ("sed -i '/^[<=>]/d' notes.txt", "landed", 0, "one\ntwo\n"),
        ("echo x >> other.txt", "conflicted", 70, "one\n"),
    ] {
        let fleet = Fleet::mending(fix);
        fleet
            .project
            .sh("git config merge.own.driver 'touch $HOME/ran'; echo '* merge=own' > .git/info/attributes");
        fleet.finish("one", "echo one > notes.txt");
        fleet.finish("two", "echo two > notes.txt");
        fleet.land(&["one"]).succeeds();

        ends(&fleet.land(&["two", "--rounds", "1"]), state, code, "");

        assert_has(&fleet.model.told(), "conflicts in: notes.txt");
        assert_eq!(fleet.project.text("notes.txt"), notes);
        assert!(!fleet.project.home().join("ran").exists());
    }
}

#[test]
fn work_without_proof_lands_only_with_a_flag() {
    let fleet = Fleet::new();
    fleet.create("skipped", "echo one > notes.txt", &["--no-check"]);
    let rename = "sed -i s/double/twice/ calc.py test_calc.py";
    fleet.create("renamed", rename, &["--accept-test-changes"]);
    fleet.create("here", "true", &["--in-place"]);

    fleet.land(&["skipped"]).refused(64, "--unverified");
    ends(&fleet.land(&["renamed"]), "unverified", 1, "--accept-test-changes");
    fleet.land(&["here"]).refused(64, "no branch of its own");
    assert_eq!(fleet.subjects(), ["start"]);

    ends(&fleet.land(&["skipped", "--unverified"]), "landed", 0, "passed");
    fleet.session(&["archive", "renamed"]);
    ends(&fleet.land(&["renamed", "--accept-test-changes"]), "landed", 0, "accepted");
}

#[test]
fn twenty_sessions_land_at_once_and_every_commit_passes() {
    // Each number may be there once, so the last two sessions clash with the first two.
    let settings = "memory.recall = false\ncheck.command = '! cat n-* | sort | uniq -d | grep .'";
    let fleet = Fleet::mending("").with_settings(settings);
    let names: Vec<_> = (0..22).map(|at| format!("s{at}")).collect();
    for (at, name) in names.iter().enumerate() {
        fleet.create(name, &format!("echo {} > n-{at}", at % 20), &[]);
    }

    let start =
        |name: &String| Running::start(&mut fleet.project.launcher(&fleet.model, &["session", "land", name]));
    let running: Vec<_> = names.iter().map(start).collect();
    let mut codes: Vec<_> = running.into_iter().map(|landing| landing.wait().code).collect();

    codes.sort();
    assert_eq!(codes, [&[0; 20][..], &[70; 2]].concat());
    let each = "for commit in $(git rev-list main); do git checkout -q $commit; cat n-* 2>/dev/null | sort | uniq -d; echo .; done";
    assert_eq!(fleet.project.sh(each), ".\n".repeat(21));
}

#[test]
fn a_commit_during_the_check_is_merged_and_checked_again() {
    let fleet = Fleet::new();
    fleet.finish("notes", "echo one > notes.txt");
    let check = format!("test -e mine.txt || {{ touch data; {UNTIL_GO}; }}");
    let arguments = ["session", "land", "notes", "--json", "--check", &check];
    let landing = Running::start(&mut fleet.project.launcher(&fleet.model, &arguments));
    let scratch = format!("cd {}/worktrees/*-landing-*", fleet.project.tiller_home().display());
    wait_until(|| fleet.project.sh(&format!("{scratch} && ls data || true")) == "data\n");
    assert_eq!(fleet.landings(), ["checking"]);
    fleet.land(&["notes"]).refused(75, "in the queue already");

    fleet.project.sh(&format!("touch mine.txt; git add mine.txt; git commit -qm mine; {scratch}; touch go"));

    ends(&landing.wait(), "landed", 0, "passed");
    assert_eq!(fleet.subjects(), ["echo one > notes.txt", "mine", "start"]);
}

#[test]
fn a_kill_at_any_call_to_git_leaves_the_branch_old_or_new() {
    let fleet = Fleet::new().with_settings("check.command = 'true'");
    fleet.finish("notes", "echo one > a.txt\necho two > b.txt");
    // This git kills the landing's whole process group as it starts its nth command that writes.
    let (folder, git) = (fleet.project.outside(), fleet.project.sh("command -v git"));
    let shim = format!(
        "#!/bin/bash\ncase $1 in update-ref|checkout|merge|add|read-tree|commit-tree)\n  cd=$(dirname \"$0\"); echo >> $cd/calls\n  \
         [[ $(wc -l < $cd/calls) != $NTH ]] || kill -9 -- -$LANDING\nesac\nexec {} \"$@\"\n",
        git.trim()
    );
    fleet.project.save(folder.join("bin/git"), shim);
    fleet.project.sh("chmod +x ../bin/git");
    let (path, mut seen) =
        (format!("{}/bin:{}", folder.display(), std::env::var("PATH").unwrap()), Vec::new());

    for nth in 1.. {
        fleet.project.sh("rm -f ../bin/calls");
        let mut command = fleet.project.command("bash");
        command.args(["-c", "LANDING=$$ exec \"$0\" session land notes"]).arg(binary());
        let ran = Ran::of(command.env("PATH", &path).env("NTH", nth.to_string()).process_group(0));
        wait_until(|| !fleet.landings().iter().any(|state| state == "checking"));

        let is_new = fleet.subjects().len() == 2;
        assert_eq!([fleet.project.has("a.txt"), fleet.project.has("b.txt")], [is_new; 2]);
        assert_eq!(fleet.project.sh("git status --porcelain; git fsck --no-dangling --no-progress"), "");
        assert_eq!(ran.code, -1, "{ran:#?}");
        seen = fleet.landings();
        if is_new {
            break;
        }
    }

    assert!(
        seen.len() > 4 && seen[0] == "landed" && seen[1..].iter().all(|it| it == "interrupted"),
        "{seen:?}"
    );
    ends(&fleet.land(&["notes"]), "landed", 0, "already");
}

#[test]
fn nothing_lands_in_a_project_that_is_held() {
    let fleet = Fleet::new();
    fleet.finish("notes", "echo one > notes.txt");
    let hold = ["hold", "place", "--project", ".", "--reason", "release day"];
    let preview = fleet.tiller(&[&hold[..], &["--dry-run"]].concat()).result;
    fleet.tiller(&[&hold[..], &["--confirm", preview["token"].as_str().unwrap()]].concat()).succeeds();

    fleet.land(&["notes"]).refused(75, "release day");

    assert_eq!(fleet.subjects(), ["start"]);
}
