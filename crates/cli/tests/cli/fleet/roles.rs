//! What a session may call, and how it proves who it is.

use std::process::Command;

use super::*;

/// What each role adds to the one before it. Every other operation is the user's alone.
const WORKER: &str = "builds, context, findings, mcp serve, node status, peers, port acquire, port list, \
    port release, port renew, question ask, session diff, session files, session list, session logs, \
    session message, session show, session tree, version";
const ORCHESTRATOR: &str = "project guard show, receipt show, session archive, session create, session interrupt, \
    session pause, session rename, session resume, session send, session start, session stop, session wait";

/// The variables of a session that stays in its turn.
pub(super) struct Badge<'a> {
    fleet: &'a Fleet,
    variables: Vec<(String, String)>,
}

impl Fleet {
    pub(super) fn badge(&self, name: &str, role: &str, flags: &[&str]) -> Badge<'_> {
        let orders = format!("env | grep ^TILLER_SESSION > .tmp; mv .tmp data; {UNTIL_GO}");
        let file = self
            .create(name, &orders, &[&["--role", role, "--approval", "auto"], flags].concat())
            .join("data");
        wait_until(|| file.exists());
        let pair =
            |line: &str| line.split_once('=').map(|(name, value)| (name.into(), value.into())).unwrap();
        Badge { fleet: self, variables: self.project.text(file).lines().map(pair).collect() }
    }

    fn http(&self, bearer: &str, operation: &str, arguments: Value) -> (u16, Value) {
        let (path, header) = (operation.replace(' ', "/"), format!("Authorization: Bearer {bearer}"));
        let answer =
            self.project.node().send(&format!("POST /v1/ops/{path}"), &[&header], arguments.to_string());
        (answer.status, serde_json::from_str(&answer.body).unwrap())
    }

    fn token(&self) -> String {
        self.project.text(self.project.tiller_home().join("node/token")).trim().into()
    }

    /// Runs a line of a shell in which `tiller` is the binary, with `--json`.
    fn line(&self, line: &str) -> Command {
        let mut shell = self.project.command("bash");
        shell.args(["-c", &format!("tiller() {{ '{}' --json \"$@\"; }}; {line}", binary().display())]);
        shell
    }
}

impl Badge<'_> {
    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.fleet.project.command(binary());
        command.arg("--json").args(arguments).envs(self.variables.clone());
        command
    }

    pub(super) fn tiller(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    fn credential(&self) -> &str {
        &self.variables.iter().find(|(name, _)| name == "TILLER_SESSION_CREDENTIAL").unwrap().1
    }

    fn rpc(&self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let ran = Ran::fed(&mut self.command(&["mcp", "serve", "--worker"]), format!("{request}\n"));
        serde_json::from_str(ran.stdout.lines().next().unwrap()).unwrap()
    }
}

#[track_caller]
fn assert_denied(ran: &Ran, saying: &str) {
    assert_has(&ran.refused(77, saying).stderr, r#""code":"role_denied""#);
}

/// The name of the tool for an operation, and arguments that it takes.
fn tool_of(operation: &str) -> (String, Value) {
    let name = match operation {
        "builds" => "get_build_status",
        "context" => "get_context_bundle",
        "findings" => "get_findings",
        "peers" => "get_peer_sessions",
        "project guard show" => "guard_show",
        "session show" => "session_status",
        other => &other.replace(' ', "_"),
    };
    let arguments = match operation {
        "port release" | "port renew" => json!({"port": 1}),
        "question ask" => json!({"text": "why?"}),
        "receipt show" => json!({"id": "none"}),
        "session create" | "session list" => json!({}),
        "session message" | "session send" => json!({"session": "none", "text": "hello"}),
        "session wait" => json!({"turns": ["none"]}),
        other if other.starts_with("session ") => json!({"session": "none"}),
        _ => json!({}),
    };
    (name.into(), arguments)
}

#[test]
fn every_operation_is_open_to_exactly_the_roles_that_are_listed() {
    offline(|_| {
        let fleet = Fleet::new();
        let help = fleet.tiller(&["help"]).result["commands"].as_array().unwrap().clone();
        let name_of = |command: &Value| command["name"].as_str().unwrap().to_owned();
        let commands: Vec<_> =
            help.iter().filter(|it| !["help", "completion"].contains(&&*name_of(it))).collect();
        let worker: Vec<_> = WORKER.split(", ").collect();
        let orchestrator = [worker.clone(), ORCHESTRATOR.split(", ").collect()].concat();
        assert!(orchestrator.iter().all(|name| commands.iter().any(|it| name_of(it) == *name)));

        for (role, allowed) in [("worker", &worker), ("orchestrator", &orchestrator)] {
            let badge = fleet.badge(role, role, &[]);
            let tools = badge.rpc("tools/list", json!({}))["result"]["tools"].to_string();
            for command in &commands {
                let (name, example) = (name_of(command), command["example"].as_str().unwrap());
                let (may, story) = (allowed.contains(&name.as_str()), format!("`{name}` as {role}"));

                let ran = Ran::of(fleet.line(example).envs(badge.variables.clone()));
                let is_denied = ran.stderr.contains("role_denied");
                assert_eq!(is_denied, !may, "{story}: {ran:#?}");
                assert_eq!(ran.code == 77, !may && name != "hook", "{story}: {ran:#?}");

                // An argument is looked at only once the caller is let in.
                let (status, body) = fleet.http(badge.credential(), &name, json!({"no_such": 1}));
                let is_front_end = body["error"]["message"].as_str().unwrap().contains("there is no command");
                assert_eq!(status, if may || is_front_end { 400 } else { 403 }, "{story}: {body}");

                let (tool, arguments) = tool_of(&name);
                let answer =
                    badge.rpc("tools/call", json!({"name": tool, "arguments": arguments})).to_string();
                let has_tool = !answer.contains("there is no tool");
                assert_eq!(
                    has_tool,
                    orchestrator.contains(&&*name)
                        && !["mcp serve", "session rename", "version"].contains(&&*name),
                    "{story}"
                );
                assert_eq!(answer.contains("role_denied"), has_tool && !may, "{story}: {answer}");
                assert_eq!(tools.contains(&format!(r#""name":"{tool}""#)), has_tool && may, "{story}");
            }
            fleet.session(&["stop", role]);
        }

        for command in &commands {
            let (name, example) = (name_of(command), command["example"].as_str().unwrap());
            assert_eq!(
                fleet.http(&fleet.token(), &name, json!({"no_such": 1})).0,
                400,
                "`{name}` as the user"
            );
            // An id that is too long stops a change just before it would act.
            let stopped = format!("tiller {name} --command-id {}", "x".repeat(201));
            let line = if command["mutates"] == true {
                &example.replace(&format!("tiller {name}"), &stopped)
            } else {
                example
            };
            assert_ne!(Ran::of(&mut fleet.line(line)).code, 77, "`{name}` as the user");
        }
    });
}

#[test]
fn the_user_calls_operations_over_http() {
    let fleet = Fleet::new();
    fleet.create("one", "touch new", &[]);

    let (status, waited) = fleet.http(&fleet.token(), "session wait", json!({"turns": ["one"]}));

    assert_eq!(
        (status, &waited["ok"], &waited["result"]["outcome"]),
        (200, &json!(true), &json!("verified"))
    );
    assert_eq!(fleet.http(&fleet.token(), "session stop", json!({"session": "other"})).0, 404);
    assert_eq!(fleet.http(&fleet.token(), "session list", json!([1])).0, 400);
    assert_eq!(fleet.project.node().send("POST /v1/ops/version", &[], "").status, 401);
}

#[test]
fn a_credential_that_is_missing_wrong_or_revoked_opens_nothing() {
    let fleet = Fleet::new();
    let (badge, list) = (fleet.badge("one", "worker", &[]), ["session", "list"]);
    badge.tiller(&list).succeeds();
    Ran::of(badge.command(&list).env_remove("TILLER_SESSION_SOCKET")).succeeds();

    assert_denied(&Ran::of(badge.command(&list).env_remove("TILLER_SESSION_CREDENTIAL")), "is not set");
    for wrong in ["guess".into(), fleet.token()] {
        assert_denied(&Ran::of(badge.command(&list).env("TILLER_SESSION_CREDENTIAL", wrong)), "not good");
    }
    assert_denied(&fleet.tiller(&["mcp", "serve", "--worker"]), "is not set");
    let mut claims_more = badge.command(&["session", "create"]);
    assert_denied(&Ran::of(claims_more.env("TILLER_SESSION_ROLE", "orchestrator")), "for an orchestrator");

    fleet.session(&["stop", "one"]);
    assert_denied(&badge.tiller(&list), "not good");
    assert_eq!(fleet.http(badge.credential(), "session list", json!({})).0, 403);
}

#[test]
fn a_credential_expires_when_its_session_takes_no_step() {
    let fleet = Fleet::new().with_settings("fleet.credential_ttl = '1s'");
    let badge = fleet.badge("one", "worker", &[]);

    wait_until(|| badge.tiller(&["node", "status"]).code == 77);

    assert_eq!(fleet.state("one"), "working");
}

#[test]
fn a_worker_calls_from_its_sandbox_and_sees_neither_the_store_nor_its_credential_in_the_log() {
    let fleet = Fleet::new();
    let (tiller, home) = (binary().display().to_string(), fleet.project.tiller_home().display().to_string());
    let orders = [
        format!("{tiller} session list; echo exit $?"),
        format!("cat {home}/node/token {home}/tiller.db | wc -c"),
        format!(
            "env -u TILLER_SESSION -u TILLER_SESSION_SOCKET -u TILLER_SESSION_CREDENTIAL {tiller} session stop one; echo exit $?"
        ),
        "echo $TILLER_SESSION_CREDENTIAL | tee data".into(),
    ];

    let workspace = fleet.create("one", &orders.join("\n"), &["--approval", "auto"]);
    fleet.wait("one").unchanged();

    let results = fleet.model.results();
    assert!(results[0].contains("one") && results[0].contains("exit 0"), "{results:?}");
    assert!(results[1].lines().any(|line| line == "0"), "{results:?}");
    assert_lacks(&results[2], "exit 0");
    let logs = fleet.session(&["logs", "one", "--limit", "100"]).to_string();
    assert_lacks(&logs, fleet.project.text(workspace.join("data")).trim());
}

#[test]
fn a_session_keeps_to_its_project_and_an_orchestrator_to_its_children() {
    let fleet = Fleet::of(Fleet::new().project.with("../other/plan.txt", ""));
    fleet.session(&["create", "--name", "theirs", "-w", "../other", "--message", "true"]);
    fleet.tiller(&["project", "add", "../other"]).succeeds();
    fleet.session(&["create", "--name", "sibling"]);
    let boss = fleet.badge("boss", "orchestrator", &[]);
    let other = fleet.project.outside().join("other").display().to_string();

    assert_lacks(&boss.tiller(&["session", "list"]).stdout, "theirs");
    assert_lacks(&boss.tiller(&["session", "tree"]).stdout, "theirs");
    boss.tiller(&["session", "message", "theirs", "hello"]).refused(66, "no session");
    assert_denied(&boss.tiller(&["session", "create", "-w", &other]), "own workspace");
    assert_denied(&boss.tiller(&["session", "create", "--project", "other"]), "own project");
    assert_denied(&boss.tiller(&["project", "guard", "show", "--project", "other"]), "own project");
    for target in ["sibling", "boss"] {
        assert_denied(&boss.tiller(&["session", "stop", target]), "not under this one");
    }
    fleet.tiller(&["port", "acquire", "--command-id", "mine"]).succeeds();
    boss.tiller(&["receipt", "show", "mine"]).refused(66, "no command");
}

#[test]
fn a_child_is_never_freer_than_its_parent() {
    let fleet = Fleet::new().with_settings("approval.deny = ['rm']");
    let boss = fleet.badge("boss", "orchestrator", &["--max-steps", "20", "--limit-tokens", "900000"]);
    // What the user loosens later is not the parent's to hand on.
    let _ = fleet.project.clone().with_settings("");
    let create = |flags: &[&str]| boss.tiller(&[&["session", "create"], flags].concat());

    for flags in [
        &["--sandbox", "off"][..],
        &["--network", "all"],
        &["--max-steps", "21"],
        &["--limit-tokens", "900001"],
        &["--connection", "openai"],
        &["--executor", "codex"],
        &["--check", "true"],
        &["--accept-test-changes"],
        &["--in-place"],
    ] {
        assert_denied(&create(flags), "child");
    }
    create(&["--name", "kid", "--max-steps", "5", "--message", "rm calc.py\ntouch new"]).succeeds();

    assert_eq!(boss.tiller(&["session", "wait", "kid"]).verified("").list("changed"), ["new"]);
    assert_denied(&boss.tiller(&["session", "resume", "kid", "--limit-tokens", "900001"]), "looser");
    let tree = fleet.session(&["tree"])["items"].clone();
    assert_eq!((&tree[1]["name"], &tree[1]["depth"]), (&json!("kid"), &json!(1)));
    assert_eq!(tree[0]["outcomes"], json!({"verified": 1}));
    assert_eq!(tree[0]["total"]["responses"], 4);
}
