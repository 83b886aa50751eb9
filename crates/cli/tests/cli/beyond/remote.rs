//! Another machine's Tiller, over ssh.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::sshd::Far;
use super::*;
use crate::fleet::obey;
use crate::otlp::rows;
use crate::terminal::Person;

const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";

/// A clone of one project here and on the node `gpu`, and a model that runs each line of a prompt.
struct Two {
    near: Project,
    far: Far,
    model: Model,
}

impl Two {
    /// Nothing is copied, and the node has no clone yet.
    fn new(network: &Offline) -> Self {
        let model = Model::responding(obey);
        let far = Far::new(network, &model);
        let near = far.known_to(Project::with_a_bug().with(".gitignore", "__pycache__\n*.log\n").committed());
        let near = near.with_env("TILLER_BASE_URL", model.url()).with_env("TILLER_MODEL", "scripted");
        let node = format!("[nodes.gpu]\ndestination = 'gpu'\nprogram = '{}'\n", binary().display());
        Self { near: near.with_settings(node), far, model }
    }

    fn cloned(self) -> Self {
        self.far.machine.sh(&format!("git clone -q {} .", self.near.root().display()));
        result(&self.far.machine, &["project", "add"]);
        self
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.near.command(binary());
        command.args(["--node", "gpu"]).args(arguments);
        command
    }

    fn there(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments).arg("--json"))
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_node_is_installed_and_then_works_a_session() {
    offline(|network| {
        let two = Two::new(network).cloned();
        let near = two.near.clone().with_settings("");
        near.tiller(&["node", "install", "gpu"]).refused(64, "--dry-run");

        let install = format!("{} node install ann@gpu", binary().display());
        assert_has(
            &near.sh(&format!("{install} --dry-run | {install} --confirm-stdin")),
            "Node gpu has Tiller",
        );

        let copy = two.far.machine.home().join(".local/lib/tiller/tiller");
        assert_eq!(copy.metadata().unwrap().len(), binary().metadata().unwrap().len());
        assert_eq!(each(&result(&near, &["node", "list"]), "version"), json!([env!("CARGO_PKG_VERSION")]));
        let prompt = format!("{FIX} # it's \"$odd\" `text` é");
        let create =
            ["session", "create", "--name", "sign", "--approval", "auto", "--message", "-", "--json"];
        Ran::fed(&mut two.command(&create), &prompt).succeeds();
        two.there(&["session", "wait", "sign"]).verified("");
        assert_has(&two.model.told(), &prompt);
        assert_has(&Ran::of(&mut two.command(&["session", "diff", "sign"])).stdout, "+    return a + b");
        two.there(&["session", "show", "nobody"]).refused(66, "\"unknown_id\"");
        assert_eq!(result(&near, &["session", "list"])["items"], json!([]));

        result(&near, &["node", "remove", "gpu"]);
        two.there(&["version"]).refused(69, "no node named `gpu`");
    });
}

#[test]
#[ignore = "needs sshd"]
fn another_platform_or_an_unreachable_host_is_explained() {
    offline(|network| {
        let two = Two::new(network);
        two.far.machine.sh("echo 'uname() { [ $1 = -s ] && echo Darwin || echo arm64; }' > ../home/uname.sh
            mkdir ../home/bin; printf '#!/bin/sh\\n. ~/uname.sh; uname $1' > ../home/bin/uname; chmod +x ../home/bin/*
            echo 'PATH=~/bin:$PATH' > ../home/.bashrc");
        let install = |more: &[&str]| two.near.tiller(&[&["node", "install", "--dry-run"], more].concat());

        install(&["gpu"]).refused(70, "gpu is macos on aarch64");
        install(&["gpu", "--program", "/opt/tiller"]).succeeds();
        install(&["off"]).refused(69, "Connection refused");
        install(&["off", "--name", "gpu"]).refused(64, "gpu is named gpu");

        let near = two.near.with_settings(
            "nodes.off.destination = 'off'\nnodes.bare = { destination = 'gpu', program = '/gone' }",
        );
        near.tiller(&["memory", "add", "a note", "--node", "off"]).refused(69, "cannot reach node off");
        near.tiller(&["version", "--node", "bare"]).refused(69, "tiller node install gpu --name bare");
    });
}

#[test]
#[ignore = "needs sshd"]
fn a_cut_link_exits_76_and_a_retry_acts_once() {
    offline(|network| {
        let two = Two::new(network).cloned();
        let create = ["session", "create", "--approval", "auto", "--message", FIX, "--json"];
        // Making the worktree waits for this lock, so the link is cut in the middle of the command.
        let lock = File::open(two.far.machine.root().join(".git")).unwrap();
        lock.lock().unwrap();
        let creating = Running::start(&mut two.command(&create));
        wait_until(|| two.far.machine.tiller_home().join("worktrees").exists());

        two.far.cut_links();

        let cut = creating.wait();
        let hint = cut.refused(76, "may have acted").error["hint"].as_str().unwrap();
        let id = hint.split(' ').nth(3).unwrap();
        assert_eq!(two.there(&["receipt", "show", id]).result["state"], "running");
        drop(lock);
        wait_until(|| two.there(&["receipt", "show", id]).result["state"] == "done");
        let retried = Ran::of(two.command(&create).args(["--command-id", id]));
        two.there(&["session", "wait", retried.succeeds().result["turn"].as_str().unwrap()]).verified("");
        assert_eq!(rows(&two.far.machine, "count(*)", "turns"), json!([[1]]));
        assert_eq!(two.far.machine.sh("git branch --list 'tiller/*' | wc -l").trim(), "1");
    });
}

#[test]
#[ignore = "needs sshd"]
fn streams_and_terminals_reach_the_node_and_its_work_ends_with_the_link() {
    offline(|network| {
        let (two, sleeper) = (Two::new(network).cloned(), Sleeper::unique());
        let events = Ran::of(&mut two.command(&["run", FIX, "--events", "--approval", "auto"]));
        assert_has(events.succeeds().stdout.lines().last().unwrap(), "\"verified\"");
        assert_has(&two.far.machine.text("calc.py"), "a + b");

        let running = Running::start(&mut two.command(&["run", &sleeper.to_string(), "--approval", "auto"]));
        wait_until(|| sleeper.is_running());
        running.signal(Signal::INT).refused(130, "receipt show");
        wait_until(|| !sleeper.is_running());

        let mut terminal = Terminal::start(two.command(&["--approval", "auto", "touch typed"]));
        terminal.rests_at("changed: typed").enters("/exit");
        assert_eq!(terminal.exit(), 0);
        assert!(terminal.is_restored() && two.far.machine.has("typed") && !two.near.has("typed"));
    });
}

#[test]
#[ignore = "needs sshd"]
fn a_session_moves_there_and_back_with_its_branch_and_its_conversation() {
    offline(|network| {
        let two = Two::new(network);
        two.far.machine.save(two.far.machine.home().join("chatty"), "");
        let prompt = format!("{FIX}; echo kept > run.log");
        let created = result(
            &two.near,
            &["session", "create", "--name", "sign", "--approval", "auto", "--message", &prompt],
        );
        two.near.tiller(&["session", "wait", "sign"]).verified("");
        let diff = result(&two.near, &["session", "diff", "sign"])["diff"].clone();

        let moved = result(&two.near, &["session", "move", "sign", "--to", "gpu"]);

        assert_eq!([&moved["session"], &moved["branch"]], [&created["session"], &created["branch"]]);
        assert_eq!((&moved["state"], &moved["rescued"]), (&json!("idle"), &json!(["run.log"])));
        assert_eq!(result(&two.near, &["session", "show", "sign"])["state"], "archived");
        assert_eq!(two.there(&["session", "diff", "sign"]).result["diff"], diff);
        let before = two.model.requests().pop().unwrap()["messages"].as_array().unwrap().clone();
        two.there(&["session", "send", "sign", "git log --format=%s > history.txt"]).succeeds();
        two.there(&["session", "wait", "sign"]).verified("");
        assert!(two.model.requests().pop().unwrap()["messages"].as_array().unwrap().starts_with(&before));
        let everywhere = result(&two.near, &["session", "list", "--node", "all"]);
        assert_eq!(
            [each(&everywhere, "node"), each(&everywhere, "state")],
            [json!(["local", "gpu"]), json!(["archived", "idle"])]
        );

        let back = result(&two.near, &["session", "move", "sign", "--from", "gpu"]);

        assert_eq!((&back["branch"], &back["node"]), (&created["branch"], &json!("local")));
        assert_has(&two.near.sh("git show tiller/sign:history.txt"), "start");
        assert_eq!(result(&two.near, &["usage"])["total"]["usage"], two.model.usage());
        result(&two.near, &["undo", "sign"]);
        assert_eq!(each(&result(&two.near, &["session", "files", "sign"]), "path"), json!(["calc.py"]));
    });
}

#[test]
#[ignore = "needs sshd"]
fn a_move_that_is_refused_or_cut_short_loses_nothing() {
    offline(|network| {
        let (two, sleeper) = (Two::new(network).cloned(), Sleeper::unique());
        let create =
            |name, prompt| ["session", "create", "--name", name, "--approval", "auto", "--message", prompt];
        let move_there = |name| ["session", "move", name, "--to", "gpu"];
        let (sleep, state) =
            (sleeper.to_string(), || result(&two.near, &["session", "show", "sign"])["state"].clone());
        result(&two.near, &create("busy", &sleep));
        two.near.tiller(&move_there("busy")).refused(75, "tiller session stop");
        result(&two.near, &create("sign", FIX));
        two.near.tiller(&["session", "wait", "sign"]).verified("");
        two.there(&["session", "create", "--name", "sign"]).succeeds();
        two.near.tiller(&move_there("sign")).refused(64, "is named sign");
        assert_eq!(state(), "idle");
        two.there(&["session", "archive", "sign"]).succeeds();

        let lock = File::open(two.far.machine.root().join(".git")).unwrap();
        lock.lock().unwrap();
        let moving = Running::start(two.near.command(binary()).args(move_there("sign")));
        wait_until(|| std::fs::read_to_string("/proc/locks").unwrap().contains("-> FLOCK"));
        two.far.cut_links();
        moving.wait().refused(76, "repeat this to finish");
        drop(lock);

        assert_eq!(state(), "stopped");
        wait_until(|| two.there(&["session", "show", "sign"]).result["state"] == "idle");
        result(&two.near, &move_there("sign"));
        assert_eq!(state(), "archived");
        assert_eq!(rows(&two.far.machine, "count(*)", "turns"), json!([[1]]));
    });
}

#[test]
#[ignore = "needs sshd"]
fn top_steers_every_node_and_the_dashboard_comes_through_a_tunnel() {
    offline(|network| {
        let two = Two::new(network).cloned();
        result(&two.near, &["session", "create", "--name", "home"]);
        two.there(&["session", "create", "--name", "away", "--approval", "paranoid", "--message", FIX])
            .succeeds();
        let mut top = two.near.command(binary());
        top.args(["top", "--node", "all"]);

        let mut terminal = Terminal::start(top);
        terminal.shows("home").shows("gpu:away").types("/away\r").shows("sed -i").shows("waiting");
        wait_until(|| {
            terminal.types("y");
            two.there(&["session", "wait", "away", "--timeout", "1s"]).code != 74
        });
        two.there(&["session", "wait", "away"]).verified("");
        assert_eq!(terminal.types("q").exit(), 0);

        let mut tunnel = two.command(&["dashboard", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(tunnel.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let invited = serde_json::from_str::<Value>(&line).unwrap()["result"].take();
        let [url, link] = ["url", "link"].map(|key| invited[key].as_str().unwrap());
        assert_ne!(url, two.far.machine.node().url);
        let near_end = Node { url: url.into(), pid: tunnel.id() as i32 };
        assert_has(&near_end.send(&format!("GET {}", &link[url.len()..]), &[], "").head, "set-cookie");
        near_end.end_with(Signal::INT);
        assert!(tunnel.wait().unwrap().success());
    });
}

#[test]
fn a_node_must_be_known_and_only_reading_goes_to_all() {
    let project = Project::empty().with_env("TILLER_NODE", "gpu");
    project.tiller(&["session", "list"]).refused(69, "tiller node install");
    project.tiller(&["memory", "add", "a note", "--node", "all"]).refused(64, "one node at a time");
    project.tiller(&["node", "install", "ann@all"]).refused(64, "cannot name a node");
    assert_eq!(result(&project, &["node", "list"])["items"], json!([]));
    assert_eq!(result(&project, &["--node=all", "version"])["nodes"][0]["node"], "local");
    assert_eq!(result(&project, &["node", "start", "--node", "local"])["running"], true);
}
