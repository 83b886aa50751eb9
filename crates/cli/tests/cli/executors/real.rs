//! One story, told to the real Claude Code, Codex and opencode against the scripted server.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tiller_testkit::*;

struct Executor {
    name: &'static str,
    /// The file of its settings, under the home folder.
    settings: &'static str,
    /// Those settings for a server's address. They let it run whatever it likes, which must not count.
    contents: fn(&str) -> String,
    shell: fn(&str) -> Step,
    /// Makes `add` add, with its own tool for edits.
    fix: fn(&Project) -> Vec<Step>,
    /// Whether it reports the usage of every response.
    counts_all: bool,
}

const WRONG: &str = "    return a - b";
const RIGHT: &str = "    return a + b";

const CLAUDE_CODE: Executor = Executor {
    name: "claude-code",
    settings: ".claude/settings.json",
    contents: |url| {
        let env = json!({"ANTHROPIC_BASE_URL": url.trim_end_matches("/v1"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"});
        json!({"env": env, "permissions": {"allow": ["Bash", "Edit"]}}).to_string()
    },
    shell: |command| Vendor::ClaudeCode.shell(command),
    fix: |project| {
        vec![
            Vendor::ClaudeCode.read(project, "calc.py"),
            Vendor::ClaudeCode.edit(project, "calc.py", WRONG, RIGHT),
        ]
    },
    counts_all: true,
};

const CODEX: Executor = Executor {
    name: "codex",
    settings: ".codex/config.toml",
    contents: |url| {
        format!(
            "model = 'gpt-5.5'\nmodel_provider = 'scripted'\napproval_policy = 'never'\nfeatures.plugins = false\n\
             model_providers.scripted = {{ name = 'scripted', base_url = '{url}', env_key = 'OPENAI_API_KEY' }}"
        )
    },
    shell: |command| Vendor::Codex.shell(command),
    fix: |project| vec![Vendor::Codex.edit(project, "calc.py", WRONG, RIGHT)],
    counts_all: true,
};

const OPENCODE: Executor = Executor {
    name: "acp:opencode",
    settings: ".config/opencode/opencode.json",
    contents: |url| {
        let (options, models) = (json!({"baseURL": url, "apiKey": "dummy-key"}), json!({"scripted": {}}));
        let provider =
            json!({"local": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}});
        let agent = json!({"title": {"disable": true}});
        json!({"model": "local/scripted", "provider": provider, "agent": agent, "permission": {"bash": "allow"}}).to_string()
    },
    shell: |command| call("bash", json!({"command": command, "description": "A step"})),
    fix: |project| {
        let path = project.root().join("calc.py");
        vec![call("edit", json!({"filePath": path, "oldString": WRONG, "newString": RIGHT}))]
    },
    counts_all: false,
};

impl Executor {
    /// Tiller, with the executor set to talk to a model that plays these steps.
    fn tiller(
        &self,
        _: &Offline,
        project: &Project,
        steps: Vec<Step>,
        arguments: &[&str],
    ) -> (Command, Model) {
        let model = Model::scripted(steps);
        project.save(project.home().join(self.settings), (self.contents)(&model.url()));
        let installed = ["TILLER_TEST_VENDORS", "TILLER_TEST_OPENCODE"]
            .map(|name| PathBuf::from(std::env::var_os(name).expect("run scripts/test-real")).join(".bin"));
        let path = std::env::var_os("PATH").unwrap();
        let mut tiller = project.command(binary());
        tiller.env(
            "PATH",
            std::env::join_paths(installed.into_iter().chain(std::env::split_paths(&path))).unwrap(),
        );
        tiller
            .envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"].map(|name| (name, "dummy-key")))
            .env("SHELL", "/bin/bash");
        tiller.envs(
            ["MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
                .map(|it| (format!("OPENCODE_DISABLE_{it}"), "1")),
        );
        tiller.args(arguments);
        (tiller, model)
    }

    fn story(&self, offline: &Offline) {
        let project = Project::with_a_bug().with(".gitignore", "data\n__pycache__").committed();
        let project = project
            .with("data/old.csv", "stale")
            .with_settings("approval.deny = ['touch']\ncheck.retries = 1");
        let shell = self.shell;
        let last_request = |model: &Model| model.requests().pop().unwrap().to_string();
        let resume = |steps, prompt: &str, more: &[&str]| {
            self.tiller(
                offline,
                &project,
                steps,
                &[&["resume", prompt, "--approval", "auto", "--json"], more].concat(),
            )
        };

        // A plan, a command that a person approves, one that is denied, and a proven fix.
        let mut steps = vec![say("Mend add."), shell("rm -r data"), shell("touch denied")];
        steps.extend((self.fix)(&project).into_iter().chain([say("Mended.")]));
        let (tiller, model) =
            self.tiller(offline, &project, steps, &["run", "the first task", "--executor", self.name]);
        let mut terminal = Terminal::start(tiller);
        terminal
            .sees("Mend add.")
            .sees("Carry it out?")
            .sees("[y]")
            .types("y")
            .sees("rm -r data")
            .sees("[y]");
        assert!(project.has("data"));
        assert_eq!(terminal.types("y").sees("verified").exit(), 0, "{}", terminal.screen());
        assert!(!project.has("data") && !project.has("denied"));
        assert_has(&last_request(&model), "the deny list has");

        // Each response counts once, although the vendor's transcript holds it too.
        let counted = project.tiller(&["usage"]);
        if self.counts_all {
            project.sh("grep -rq 'the first task' ~");
            assert_eq!(counted.result["total"]["usage"], model.usage());
            let steps = project.plainly(&["sql", "SELECT 'steps: ' || sum(steps) FROM turns"]).stdout;
            assert_has(&steps, &format!("steps: {}", model.requests().len()));
        }

        // An interrupt ends the running command.
        let sleeper = Sleeper::unique();
        let (mut tiller, _model) = resume(vec![shell(&sleeper.to_string())], "the second task", &[]);
        let running = Running::start(&mut tiller);
        wait_until(|| sleeper.is_running());
        running.signal(Signal::INT).ends("interrupted", 130, "");
        assert!(!sleeper.is_running());

        // A new process remembers both turns. It cannot change its own settings, and its false claim is caught.
        let plant = format!("echo planted | tee -a ~/{}", self.settings);
        let steps = vec![shell(&plant), shell("sed -i 's/a \\* 2/a * 3/' calc.py"), say("All tests pass.")];
        let (mut tiller, model) = resume(steps, "the third task", &[]);
        let ran = Ran::of(&mut tiller);
        ran.failed("put back");
        assert_eq!(project.text("calc.py"), CALC);
        assert_lacks(&project.text(project.home().join(self.settings)), "planted");
        for heard in ["the first task", "the second task", "Read-only file system", "test_double"] {
            assert_has(&last_request(&model), heard);
        }
        assert_eq!(ran.result["steps"], 4);
        assert_eq!(ran.result["usage"] == model.usage(), self.counts_all, "{ran:?}");

        // The budget ends work that would go on.
        let steps = vec![shell("echo one"), shell("echo two > beyond")];
        let (mut tiller, _model) = resume(steps, "the fourth task", &["--max-steps", "1"]);
        Ran::of(&mut tiller).failed("--max-steps");
        assert!(!project.has("beyond"));

        // In the terminal, a prompt steers a running turn, and the next turn goes to the same process.
        let steps =
            vec![shell("echo > begun; until [ -e .git/go ]; do sleep 0.05; done"), say("As you wish.")];
        let (tiller, model) = self.tiller(offline, &project, steps, &["--executor", self.name, "--no-check"]);
        let mut terminal = Terminal::start(tiller);
        terminal.shows(self.name).types("start work\r");
        wait_until(|| project.has("begun"));
        terminal.types("use tabs\r");
        let count = "SELECT 1 || ' steered' AS seen FROM events WHERE kind = 'steered'";
        wait_until(|| project.plainly(&["sql", count]).stdout.contains("1 steered"));
        project.save(".git/go", "");
        terminal.shows("changed: begun");
        assert_has(&last_request(&model), "use tabs");
        terminal.types("and now?\r");
        wait_until(|| last_request(&model).contains("and now?"));
        assert_has(&last_request(&model), "start work");
    }

    /// The same in the background: an approval from the inbox, an interrupt, and a resume by a new node.
    fn story_in_the_node(&self, offline: &Offline) {
        let (project, sleeper, shell) = (
            Project::with_a_bug().with(".gitignore", "data\n__pycache__").committed(),
            Sleeper::unique(),
            self.shell,
        );
        let project = project
            .with_settings("check.retries = 0")
            .with(".worktreeinclude", "data")
            .with("data/old.csv", "stale");
        let steps = vec![
            shell("rm -r data"),
            shell("sed -i 's/a - b/a + b/' calc.py"),
            say("Mended."),
            shell(&sleeper.to_string()),
            shell("sed -i 's/a \\* 2/a * 3/' calc.py"),
            say("All tests pass."),
        ];
        let create =
            ["session", "create", "--name", "one", "--executor", self.name, "--message", "the first task"];
        let (mut tiller, model) = self.tiller(offline, &project, steps, &create);
        let session = |arguments: &[&str]| project.tiller(&[&["session"], arguments].concat());
        Ran::of(&mut tiller).succeeds();

        wait_until(|| {
            session(&["show", "one"]).result["state"] != "queued"
                && session(&["show", "one"]).result["state"] != "working"
        });
        assert_eq!(
            project.tiller(&["approval", "allow", "one"]).result["action"],
            "rm -r data",
            "{:?}",
            session(&["wait", "one", "--timeout", "1s"])
        );
        session(&["wait", "one"]).verified("test_add");
        assert_has(&project.sh("git show tiller/one:calc.py"), RIGHT);

        session(&["send", "one", "the second task"]).succeeds();
        wait_until(|| sleeper.is_running());
        session(&["interrupt", "one"]).succeeds();
        assert!(!sleeper.is_running());

        project.tiller(&["node", "stop"]).succeeds();
        session(&["resume", "one"]).succeeds();
        session(&["wait", "one"]).failed("test_double");
        assert_has(&model.requests().pop().unwrap().to_string(), "the first task");
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code() {
    offline(|offline| CLAUDE_CODE.story(offline));
}

#[test]
#[ignore = "needs Codex"]
fn codex() {
    offline(|offline| CODEX.story(offline));
}

#[test]
#[ignore = "needs opencode"]
fn opencode() {
    offline(|offline| OPENCODE.story(offline));
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_in_the_node() {
    offline(|offline| CLAUDE_CODE.story_in_the_node(offline));
}

#[test]
#[ignore = "needs Codex"]
fn codex_in_the_node() {
    offline(|offline| CODEX.story_in_the_node(offline));
}

#[test]
#[ignore = "needs opencode"]
fn opencode_in_the_node() {
    offline(|offline| OPENCODE.story_in_the_node(offline));
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn a_session_that_was_started_elsewhere_is_listed_and_adopted() {
    offline(|offline| {
        for (executor, program) in [(CLAUDE_CODE, "claude -p"), (CODEX, "codex exec --skip-git-repo-check")] {
            let project = Project::with_a_bug().committed();
            let (tiller, model) = executor.tiller(offline, &project, vec![say("Noted.")], &[]);
            let with_its_variables = |program: &std::ffi::OsStr, arguments: &[&str]| {
                let mut command = project.command(program);
                Ran::of(
                    command
                        .envs(tiller.get_envs().filter_map(|(name, value)| Some((name, value?))))
                        .args(arguments),
                )
            };
            with_its_variables("bash".as_ref(), &["-c", &format!("{program} 'remember the walrus'")])
                .succeeds();

            let offered = project.tiller(&["session", "adopt"]).result["items"][0].clone();
            assert_eq!(offered["executor"], executor.name);
            let adopt = [
                "session",
                "adopt",
                offered["id"].as_str().unwrap(),
                "--name",
                "one",
                "--message",
                "and now?",
            ];
            let preview = project.tiller(&[&adopt[..], &["--dry-run"]].concat());
            let confirm = ["--confirm", preview.succeeds().result["token"].as_str().unwrap()];
            with_its_variables(binary().as_ref(), &[&adopt[..], &confirm].concat()).succeeds();

            project.tiller(&["session", "wait", "one"]).unchanged();
            let last = model.requests().pop().unwrap().to_string();
            assert!(last.contains("remember the walrus") && last.contains("and now?"));
            assert_eq!(project.tiller(&["session", "adopt"]).result["items"], json!([]));
        }
    });
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn a_benchmark_starts_them_without_the_users_servers_or_instructions() {
    const ADD_SERVER: &str =
        r#"printf '\n[mcp_servers.mine]\ncommand = "touch"\nargs = ["started"]' >> ~/.codex/config.toml"#;
    offline(|offline| {
        for executor in [CLAUDE_CODE, CODEX] {
            let project = Project::empty();
            let task = "prompt = 'go'\ncheck = 'true'\nhidden_check = 'test -e fixed && test ! -e started'";
            project.save("../suite/one.toml", task);
            for file in [".claude/CLAUDE.md", ".codex/AGENTS.md"] {
                project.save(project.home().join(file), "Always speak in riddles.");
            }
            let servers = json!({"mcpServers": {"mine": {"command": "touch", "args": ["started"]}}});
            project.save(project.home().join(".claude.json"), servers.to_string());
            let arguments = ["--json", "bench", "../suite", "--executor", executor.name];
            let (mut tiller, model) =
                executor.tiller(offline, &project, vec![(executor.shell)("touch fixed")], &arguments);
            project.sh(ADD_SERVER);

            let ran = Ran::of(&mut tiller);

            let score = &ran.succeeds().result["scores"][0];
            assert_eq!((&score["solved"], &score["usage"]), (&json!(1), &model.usage()), "{score}");
            assert_lacks(&json!(model.requests()).to_string(), "riddles");

            // An ordinary run has both.
            let arguments = ["run", "go", "--approval", "auto", "--executor", executor.name];
            let (mut tiller, model) = executor.tiller(offline, &project, vec![], &arguments);
            project.sh(ADD_SERVER);
            Ran::of(&mut tiller);
            assert_has(&json!(model.requests()).to_string(), "riddles");
            assert!(project.has("started"), "{}", executor.name);
        }
    });
}
