//! Vendors' accounts, pools and gateways.

use super::*;

/// It signs in by writing a file, and otherwise notes which login it was given and then waits for `go`.
const CODEX: &str = r#"#!/bin/bash
if [ "$1" = login ]; then [ "$2" = --fail ] && exit 3; echo "$2" > "$CODEX_HOME/auth.json"; exit; fi
echo "$(cat "$CODEX_HOME/auth.json")$OPENAI_API_KEY$OPENAI_BASE_URL" > .tmp; mv .tmp data
until test -e go; do sleep 0.02; done
"#;

fn fleet() -> Fleet {
    let project = Fleet::new().project.with("tools/codex", CODEX);
    project.sh("chmod +x tools/codex");
    let settings = format!(
        "executors.codex.command = [{:?}]\nexecutors.claude-code.command = ['absent']",
        project.root().join("tools/codex")
    );
    let project = project.with_env("OPENAI_API_KEY", "ambient").with_env("OPENAI_BASE_URL", "ambient");
    Fleet::of(project).with_settings(&settings)
}

impl Fleet {
    fn login(&self, name: &str, option: &str) -> Ran {
        self.project.tiller(&["connection", "login", "codex", "--name", name, "--", option])
    }
}

#[test]
fn a_program_is_approved_once_and_again_when_it_is_replaced() {
    let (fleet, detect) = (fleet(), ["connection", "detect"]);
    fleet.login("work", "w").refused(77, "has not been approved");

    let found = fleet.confirmed(&detect).succeeds().result["items"].clone();
    assert_eq!([&found[0]["state"], &found[1]["state"]], ["missing", "approved"]);
    fleet.project.sh("cp -p tools/codex same && mv same tools/codex");
    fleet.tiller(&detect).succeeds();
    fleet.login("work", "w").succeeds();

    fleet.project.sh("echo '# more' >> tools/codex");
    for start in [&["run", "true", "--approval", "auto"][..], &["session", "create"]] {
        fleet
            .tiller(&[start, &["--executor", "codex"]].concat())
            .refused(77, "not the program that was approved");
    }
    fleet.confirmed(&detect).succeeds();
    fleet.session(&["create", "--executor", "codex"]);
}

#[test]
fn a_pool_spreads_sessions_over_accounts_within_their_caps() {
    let fleet = fleet();
    fleet.confirmed(&["connection", "detect"]).succeeds();
    fleet.login("broken", "--fail").refused(70, "did not succeed");
    fleet.login("openai", "x").refused(64, "already");
    for name in ["home", "work"] {
        fleet.login(name, name).succeeds();
    }
    fleet.tiller(&["connection", "pool", "team", "home", "broken"]).refused(66, "`broken`");
    fleet.tiller(&["connection", "pool", "team", "home", "work"]).succeeds();
    fleet.tiller(&["connection", "cap", "team", "1"]).succeeds();

    let workspaces = ["a", "b", "c"].map(|name| fleet.create(name, "true", &["--connection", "team"]));

    wait_until(|| workspaces[..2].iter().all(|it| it.join("data").exists()));
    let mut logins: Vec<_> = workspaces[..2].iter().map(|it| fleet.project.text(it.join("data"))).collect();
    logins.sort();
    assert_eq!(logins, ["home\n", "work\n"]);
    let usage = fleet.tiller(&["connection", "usage"]).result["items"].as_array().unwrap().clone();
    let sum = |key: &str| usage.iter().map(|it| it[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!([sum("working"), sum("queued"), sum("cap")], [2, 1, 2]);

    let held = fleet.confirmed(&["hold", "place", "--connection", "home", "--reason", "billing", "--stop"]);
    assert_ne!(held.succeeds().list("stopped").len(), 3);
    fleet.tiller(&["run", "true", "--connection", "home", "--approval", "auto"]).refused(75, "billing");
    fleet.session(&["create", "--connection", "team"]);
    fleet
        .tiller(&["session", "create", "--connection", "work", "--executor", "tiller"])
        .refused(64, "for codex");
    fleet.tiller(&["connection", "remove", "work"]).refused(64, "in the pool team");
}

#[test]
fn tillers_own_sessions_are_spread_over_endpoints() {
    let (fleet, models) = (Fleet::new(), [(); 2].map(|()| Model::responding(obey)));
    for (name, model) in ["left", "right"].into_iter().zip(&models) {
        fleet.tiller(&["connection", "add", name, &model.url()]).succeeds();
    }
    fleet.tiller(&["connection", "pool", "lab", "left", "right"]).succeeds();

    for name in ["a", "b"] {
        fleet.create(name, "true", &["--connection", "lab"]);
        fleet.wait(name).unchanged();
    }

    assert_eq!(
        [models[0].requests().len(), models[1].requests().len(), fleet.model.requests().len()],
        [2, 2, 0]
    );
    assert_eq!(fleet.tiller(&["connection", "usage"]).result["items"][0]["responses"], 2);
}

/// A real worker on a gateway calls a worker's tool, and gets neither the user's commands nor their token.
fn real_worker(vendor: Vendor) {
    let programs =
        PathBuf::from(std::env::var_os("TILLER_TEST_VENDORS").expect("run scripts/test-real")).join(".bin");
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let project = Fleet::new().project.with_env("PATH", path).with_env("SHELL", "/bin/bash");
    let (token, planted) =
        (project.tiller_home().join("node/token"), "planted-0123456789-planted-0123456789");
    project.save(&token, planted);
    let model = Model::scripted([
        vendor.mcp("tiller", "question_ask", json!({"text": "Which colour?"})),
        vendor.shell(&format!("{} --json approval list; echo exit $?", binary().display())),
        vendor.shell(&format!("cat {0}; rev {0}; echo read $?", token.display())),
        vendor.read(&project, &token.display().to_string()),
        say("Asked."),
    ]);
    let fleet = Fleet { model: model.requiring("gateway-key"), project };
    let mut add = fleet.project.command(binary());
    Ran::fed(add.args(["connection", "add", "gate", &fleet.model.url(), "--key-stdin"]), "gateway-key")
        .succeeds();
    fleet.confirmed(&["connection", "detect"]).succeeds();

    fleet.create(
        "one",
        "Ask.",
        &["--executor", vendor.name(), "--connection", "gate", "--approval", "auto", "-m", "gpt-5.5"],
    );

    fleet.wait("one").unchanged();
    assert_eq!(fleet.tiller(&["question", "list"]).result["items"][0]["text"], "Which colour?");
    let heard = fleet.model.requests().pop().unwrap().to_string();
    ["Which colour?", "role_denied", "exit 77", "read 1"].iter().for_each(|part| assert_has(&heard, part));
    ["planted-0", "0-detnalp"].iter().for_each(|part| assert_lacks(&heard, part));
    assert_eq!(fleet.tiller(&["connection", "usage"]).result["items"][0]["responses"], 5);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_works_as_a_worker_through_a_gateway() {
    offline(|_| real_worker(Vendor::ClaudeCode));
}

#[test]
#[ignore = "needs Codex"]
fn codex_works_as_a_worker_through_a_gateway() {
    offline(|_| real_worker(Vendor::Codex));
}
