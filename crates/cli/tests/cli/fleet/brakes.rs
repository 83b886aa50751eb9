//! Guards, holds, and the preview that changing either takes.

use super::*;

impl Fleet {
    /// Pipes a dry run into the same command.
    #[track_caller]
    pub(super) fn confirmed(&self, arguments: &[&str]) -> Ran {
        self.confirming(arguments, &self.preview(arguments))
    }

    #[track_caller]
    fn preview(&self, arguments: &[&str]) -> String {
        Ran::of(self.project.launcher(&self.model, arguments).arg("--dry-run")).succeeds().stdout.clone()
    }

    fn confirming(&self, arguments: &[&str], preview: &str) -> Ran {
        Ran::fed(self.project.launcher(&self.model, arguments).args(["--json", "--confirm-stdin"]), preview)
    }

    fn guard(&self, flag: &str, value: &str) {
        self.confirmed(&["project", "guard", "set", flag, value]).succeeds();
    }

    fn tree(&self) -> Vec<Value> {
        self.session(&["tree", "--limit", "100"])["items"].as_array().unwrap().clone()
    }
}

const HOLD: [&str; 6] = ["hold", "place", "--project", ".", "--reason", "an audit"];

#[test]
fn a_preview_is_good_once_and_only_while_it_is_true() {
    let (fleet, set) = (Fleet::new(), |value| ["project", "guard", "set", "--children", value]);
    let children = || fleet.tiller(&["project", "guard"]).result["children"].clone();
    fleet.tiller(&set("8")).refused(64, "--dry-run");

    let [first, second, third, late] = [(); 4].map(|()| fleet.preview(&set("8")));
    assert_has(&first, "4 -> 8");
    fleet.confirming(&set("9"), &first).refused(75, "showed something else");
    fleet.confirming(&set("8"), "yes").refused(64, "no preview");
    assert_eq!(children(), 4);

    fleet.confirming(&set("8"), &second.replace('\n', "\r\n")).succeeds();
    fleet.confirming(&set("8"), &second).refused(75, "has been used");
    fleet.confirming(&set("8"), &third).refused(75, "showed something else");
    assert_eq!(children(), 8);

    fleet.guard("--children", "4");
    let age = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('UPDATE previews SET expires = expires - 30000'); db.commit()";
    fleet.project.sh(&format!("python3 -c \"{age}\" $TILLER_HOME/tiller.db"));
    fleet.confirming(&set("8"), &late).refused(75, "30s old");
}

#[test]
fn at_a_terminal_enter_means_no() {
    let project = Project::with_passing_tests();
    let answer = |key| {
        let mut command = project.command(binary());
        command.args(HOLD);
        Terminal::start(command).sees("refuse new work").sees("[N] no").types(key).exit()
    };

    assert_eq!([answer("\r"), answer("y")], [77, 0]);
    assert_eq!(project.tiller(&["hold", "list"]).result["items"].as_array().unwrap().len(), 1);
}

#[test]
fn an_orchestrator_that_spawns_without_end_is_stopped_by_the_guards() {
    let spawn = |_: &Value| call("session_create", json!({"role": "orchestrator", "message": "spawn"}));
    let fleet =
        Fleet { model: Model::responding(spawn), ..Fleet::new().with_settings("fleet.max_sessions = 3") };
    fleet.guard("--children", "2");

    fleet.create("root", "spawn", &["--role", "orchestrator", "--approval", "auto", "--max-steps", "6"]);
    wait_until(|| fleet.tree().iter().all(|it| it["outcome"] == "failed"));

    let depths: Vec<_> = fleet.tree().iter().map(|it| it["depth"].as_u64().unwrap()).collect();
    assert_eq!(depths, [0, 1, 2, 2, 1, 2, 2]);
    let heard = json!(fleet.model.requests()).to_string();
    assert!(heard.contains("guard on depth is full") && heard.contains("guard on children is full"));
}

#[test]
fn fifty_creates_at_once_against_a_limit_of_four_make_four() {
    let fleet = Fleet::new();
    let boss = fleet.badge("boss", "orchestrator", &[]);

    let running: Vec<_> =
        (0..50).map(|_| Running::start(&mut boss.command(&["session", "create"]))).collect();
    let mut codes: Vec<_> = running.into_iter().map(|it| it.wait().code).collect();

    codes.sort();
    assert_eq!(codes, [vec![0; 4], vec![75; 46]].concat());
    assert_eq!(fleet.project.sh("git worktree list; git branch --list 'tiller/*'").lines().count(), 6 + 5);
    boss.tiller(&["session", "archive", fleet.tree()[1]["session"].as_str().unwrap()]).succeeds();
    boss.tiller(&["session", "create"]).succeeds();
}

#[test]
fn a_parent_that_waits_leaves_room_for_its_child() {
    let fleet = Fleet::new().with_settings("fleet.max_sessions = 1");
    let boss = fleet.badge("boss", "orchestrator", &[]);

    boss.tiller(&["session", "create", "--name", "kid", "--message", "touch new"]).succeeds();

    boss.tiller(&["session", "wait", "kid", "--timeout", "2m"]).verified("");
}

#[test]
fn messages_and_leases_have_guards() {
    let fleet = Fleet::new();
    fleet.guard("--messages-per-minute", "2");
    fleet.guard("--leases-per-session", "1");
    let one = fleet.badge("one", "worker", &[]);

    one.tiller(&["session", "message", "one", "a note"]).succeeds();
    one.tiller(&["question", "ask", "why?"]).succeeds();
    one.tiller(&["session", "message", "one", "a third"]).refused(75, "messages-per-minute");
    fleet.session(&["message", "one", "the user is not counted"]);
    one.tiller(&["port", "acquire"]).succeeds();
    one.tiller(&["port", "acquire"]).refused(75, "leases-per-session");
}

#[test]
fn the_guard_on_spending_ends_a_turn_and_refuses_the_next() {
    let fleet =
        Fleet::new().with_settings("[record.prices.scripted]\ninput = 0\ncache_read = 0\noutput = 50000");
    fleet.guard("--spend-per-day", "1.5");

    fleet.create("one", "true\necho 1\necho 2\necho 3", &[]);

    assert_eq!(fleet.wait("one").failed("spent $2.00 of $1.5").result["steps"], 2);
    fleet.tiller(&["session", "create"]).refused(75, "spend-per-day");
    fleet.tiller(&["session", "resume", "one"]).refused(75, "spend-per-day");
}

#[test]
fn a_hold_refuses_new_work_everywhere_until_it_is_released() {
    let fleet = Fleet::of(Fleet::new().project.with("../other/plan.txt", ""));
    let workspace = fleet.create("one", &format!("touch begun; {UNTIL_GO}"), &[]);
    wait_until(|| workspace.join("begun").exists());
    let queued = fleet.session(&["send", "one", "touch later"]);

    let id = fleet.confirmed(&HOLD).succeeds().result["id"].as_str().unwrap().to_owned();
    fleet.project.save(workspace.join("go"), "");
    fleet.reaches("one", "queued");
    fleet.tiller(&["node", "stop"]).succeeds();

    let named = format!("hold {id}: an audit");
    for refused in [
        &["run", "true", "--approval", "auto"][..],
        &["ask", "why"],
        &["session", "create"],
        &["session", "send", "one", "true"],
    ] {
        fleet.tiller(refused).refused(75, &named);
    }
    let mut terminal = fleet.project.launcher(&fleet.model, &["do a task"]);
    terminal.env_remove("TILLER_NO_INPUT");
    Terminal::start(terminal).shows("under hold");
    fleet.tiller(&["run", "true", "--approval", "auto", "-w", "../other"]).unchanged();
    assert_eq!(fleet.state("one"), "queued");

    fleet.confirmed(&["hold", "release", &id[..4]]).succeeds();
    assert_eq!(fleet.wait(queued["turn"].as_str().unwrap()).verified("").list("changed"), ["later"]);
    fleet.tiller(&["hold", "place", "--project", "nowhere", "--reason", "x"]).refused(66, "nowhere");
    fleet.tiller(&["hold", "place", "--connection", "nowhere", "--reason", "x"]).refused(66, "nowhere");
}

#[test]
fn a_hold_stops_a_busy_tree_with_no_process_left_and_no_work_lost() {
    let (fleet, sleeper) = (Fleet::new().with_settings("fleet.max_sessions = 32"), Sleeper::unique());
    fleet.guard("--children", "19");
    let boss = fleet.badge("boss", "orchestrator", &[]);
    let orders = format!("{sleeper} &\necho work > made; {sleeper}");
    let create = |_| boss.tiller(&["session", "create", "--message", &orders]).succeeds().result.clone();
    let children: Vec<_> = (0..19).map(create).collect();
    let foreground = Running::start(
        &mut fleet.project.launcher(&fleet.model, &["run", &orders, "--approval", "auto", "--json"]),
    );
    let has_begun = |child: &Value| PathBuf::from(child["workspace"].as_str().unwrap()).join("made").exists();
    wait_until(|| children.iter().all(has_begun) && fleet.project.has("made"));
    let first = children[0]["session"].as_str().unwrap();
    fleet.session(&["send", first, "touch later"]);

    let placed = fleet.confirmed(&[&HOLD[..], &["--stop"]].concat());

    assert_eq!(placed.succeeds().list("stopped").len(), 20);
    foreground.wait().ends("interrupted", 130, "an audit");
    assert!(!sleeper.is_running() && fleet.project.has("made"));
    assert!(fleet.tree().iter().all(|it| it["state"] == "stopped" && it["outcome"] == "interrupted"));
    for child in &children {
        assert_eq!(fleet.project.sh(&format!("git show {}:made", child["branch"])), "work\n");
    }
    fleet.wait("boss").ends("interrupted", 130, "an audit");
    fleet.confirmed(&["hold", "release", placed.result["id"].as_str().unwrap()]).succeeds();
    fleet.session(&["resume", first]);
    assert_has(&fleet.wait(first).verified("").stdout, "later");
}
