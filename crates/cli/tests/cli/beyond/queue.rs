//! Batches. All but the first test need the feature `cluster` and a real Temporal.

use super::*;

#[test]
fn a_batch_is_checked_whole_before_any_of_it_is_sent() {
    let project = Project::empty()
        .with_env("TEMPORAL_ADDRESS", "127.0.0.1:1")
        .with_env("API_KEY", "hunter2hunter2hunter2");
    let submit = |file: &str, flags: &[&str]| {
        project.clone().with("tasks.txt", file).tiller(&[&["queue", "submit", "tasks.txt"], flags].concat())
    };
    let shop = ["--repository", "git@example.com:acme/shop.git"];

    submit("# nothing\r\n\r\n", &shop).refused(64, "no task");
    submit("one\n", &[]).refused(64, "tasks.txt:1: it has no repository");
    submit("one\n\n{\"promt\": \"two\"}", &shop).refused(64, "tasks.txt:3: unknown field `promt`");
    submit("{\"prompt\": \"one\", \"base\": \"--upload-pack=x\"}", &shop).refused(64, "not a branch");
    submit("one", &["--repository", "https://t0ken@example.com/shop"]).refused(64, "holds a credential");
    submit("{\"prompt\": \"one\", \"check\": \"KEY=hunter2hunter2hunter2 make\"}", &shop)
        .refused(64, "holds a secret");
    submit("one", &shop)
        .refused(69, if cfg!(feature = "cluster") { "127.0.0.1:1" } else { "--features cluster" });
}

#[cfg(feature = "cluster")]
mod real {
    use std::collections::BTreeSet;
    use std::process::Command;

    use super::*;
    use crate::fleet::obey;

    const ADDRESS: &str = "127.0.0.1:7300";
    const KEY: &str = "hunter2hunter2hunter2";

    /// A server, a project whose origin takes pushes, and a model that runs each line of a prompt.
    struct Cluster {
        project: Project,
        model: Model,
        _server: Running,
    }

    impl Cluster {
        fn new(_: &Offline) -> Self {
            let project = Project::with_passing_tests().with(".gitignore", "__pycache__\n").committed();
            let project = project.with_env("TEMPORAL_ADDRESS", ADDRESS).with_env("API_KEY", KEY);
            project.sh("git clone -q --bare . ../shop.git && git remote add origin \"$PWD/../shop.git\"");
            let serve = [
                "server",
                "start-dev",
                "--headless",
                "--ip",
                "127.0.0.1",
                "--port",
                "7300",
                "--log-level",
                "never",
            ];
            let server = Running::start(temporal(&project).args(serve));
            wait_until(|| project.tiller(&["queue", "list"]).code == 0);
            Self { project, model: Model::responding(obey), _server: server }
        }

        fn worker(&self, flags: &[&str]) -> (Project, Running) {
            worker(&self.model, flags)
        }

        fn submit(&self, tasks: &str, flags: &[&str]) -> Ran {
            self.project.save("../tasks.jsonl", tasks);
            self.project.tiller(&[&["queue", "submit", "../tasks.jsonl"], flags].concat())
        }

        fn origin(&self, arguments: &str) -> String {
            self.project.sh(&format!("git -C ../shop.git {arguments}"))
        }

        fn show(&self, task: &Value) -> Value {
            result(&self.project, &["queue", "show", task.as_str().unwrap()])
        }
    }

    /// On a machine of its own.
    fn worker(model: &Model, flags: &[&str]) -> (Project, Running) {
        let machine = Project::empty().with_env("TEMPORAL_ADDRESS", ADDRESS).with_env("API_KEY", KEY);
        let machine = machine.with_settings("memory.recall = false");
        let running = Running::start(machine.launcher(model, &["worker", "--json"]).args(flags));
        (machine, running)
    }

    fn temporal(project: &Project) -> Command {
        project.command(std::env::var("TILLER_TEST_TEMPORAL").unwrap())
    }

    fn results(batch: &Value, field: &str) -> Vec<String> {
        let text = |result: &Value| result[field].as_str().unwrap_or_default().to_owned();
        each(batch, "result").as_array().unwrap().iter().map(text).collect()
    }

    #[test]
    #[ignore = "needs Temporal"]
    fn thirty_tasks_on_three_workers_outlive_the_death_of_one() {
        offline(|network| {
            let (cluster, sleeper) = (Cluster::new(network), Sleeper::unique());
            let tasks: String = (1..=30).map(|number| format!("echo {number} > {number}.txt\n")).collect();
            let flags = ["--lost-after", "10s"];
            assert_eq!(cluster.submit(&tasks, &flags).succeeds().result["started"], 30);
            // This worker finishes six tasks, and is killed in the middle of the next.
            let (mut begun, sleep) = (0, sleeper.to_string());
            let tiring = Model::responding(move |request| {
                let is_first = request["messages"].as_array().unwrap().len() == 2;
                begun += u32::from(is_first);
                if is_first && begun > 6 { shell(&sleep) } else { obey(request) }
            });
            let (_machine, first) = worker(&tiring, &["--capacity", "1"]);
            wait_until(|| sleeper.is_running());
            let others = [cluster.worker(&[]), cluster.worker(&[])];

            first.signal(Signal::KILL);

            let batch = cluster.submit(&tasks, &[&flags[..], &["--wait"]].concat()).succeeds().result.clone();
            assert_eq!((&batch["started"], &batch["endings"]), (&json!(0), &json!({"verified": 30})));
            assert_eq!(BTreeSet::from_iter(results(&batch, "worker")).len(), 3);
            assert_eq!(cluster.origin("branch --list 'tiller/*'").lines().count(), 30);
            for ((branch, commit), number) in
                results(&batch, "branch").iter().zip(results(&batch, "commit")).zip(1..)
            {
                let log = cluster.origin(&format!("log --format=%H --name-only main..{branch}"));
                assert_eq!(log, format!("{commit}\n\n{number}.txt\n"));
            }
            assert!(!sleeper.is_running());
            for (machine, worker) in others {
                assert!(worker.signal(Signal::TERM).succeeds().result["tasks"].as_u64() > Some(0));
                assert_eq!(machine.sh("ls ~/.cache/tiller-worker/desks"), "");
            }
        });
    }

    #[test]
    #[ignore = "needs Temporal"]
    fn a_failure_is_a_result_a_queue_finds_its_worker_and_history_holds_no_secret() {
        offline(|network| {
            let cluster = Cluster::new(network);
            let _general = cluster.worker(&[]);
            let tasks = [
                json!({"prompt": "sed -i 's/a + b/a - b/' calc.py"}),
                json!({"prompt": format!("The key is {KEY}.\n\ngit log --oneline > log.txt"), "check": "grep start log.txt"}),
                json!({"prompt": "true"}),
                json!({"prompt": "true", "base": "no-such-branch"}),
            ];

            let ran = cluster.submit(&tasks.map(|task| format!("{task}\n")).concat(), &["--wait"]);

            let batch = &ran.result;
            assert_eq!(
                (ran.code, results(batch, "outcome")),
                (70, ["failed", "verified", "unchanged", ""].map(String::from).into())
            );
            assert_eq!(results(batch, "branch").iter().filter(|it| !it.is_empty()).count(), 2);
            assert_has(&cluster.origin("log --all -p"), "+++ b/log.txt");
            assert_has(batch["items"][3]["error"].as_str().unwrap(), "has no `no-such-branch`");
            for task in each(batch, "task").as_array().unwrap() {
                let show = ["workflow", "show", "--output", "json", "--workflow-id", task.as_str().unwrap()];
                let history = Ran::of(temporal(&cluster.project).args(show)).succeeds().stdout.clone();
                assert_lacks(&history, "\"attempt\": 2");
                let decode = "grep -o '\"data\": \"[^\"]*' ../history | cut -d'\"' -f4 | base64 -d";
                let payloads = cluster.project.clone().with("../history", &history).sh(decode);
                assert_has(&payloads, "shop.git");
                assert_lacks(&(payloads + &history), KEY);
            }

            let routed = ["--queue", "large", "--name", "big"];
            let task = cluster.submit("touch big", &routed).succeeds().result["items"][0]["task"].clone();
            assert_eq!(cluster.show(&task)["state"], "queued");
            let (machine, _large) = cluster.worker(&["--queue", "large"]);
            cluster.submit("touch big", &[&routed[..], &["--wait"]].concat()).succeeds();
            assert_eq!(
                each(&result(&machine, &["session", "list"]), "id"),
                json!([cluster.show(&task)["result"]["session"]])
            );
            wait_until(|| {
                each(&result(&cluster.project, &["queue", "list", "big"]), "task") == json!([task])
            });
        });
    }

    #[test]
    #[ignore = "needs Temporal"]
    fn a_task_is_handed_on_by_a_worker_that_stops_and_ends_when_it_is_cancelled() {
        offline(|network| {
            let (cluster, sleeper) = (Cluster::new(network), Sleeper::unique());
            let task =
                cluster.submit(&sleeper.to_string(), &[]).succeeds().result["items"][0]["task"].clone();
            let (_machine, first) = cluster.worker(&[]);
            wait_until(|| sleeper.is_running());

            first.signal(Signal::TERM).succeeds();
            assert!(!sleeper.is_running());
            let _second = cluster.worker(&[]);
            wait_until(|| sleeper.is_running());
            let status = cluster.show(&task);
            assert_eq!([&status["state"], &status["attempt"]], [&json!("working"), &json!(2)]);

            assert_eq!(result(&cluster.project, &["queue", "cancel", "tasks"])["cancelled"], 1);
            wait_until(|| !sleeper.is_running());
            assert_eq!(cluster.show(&task)["state"], "cancelled");
            assert_eq!(cluster.origin("branch --list 'tiller/*'"), "");
            cluster.project.tiller(&["queue", "cancel", "other"]).refused(66, "no task or batch");
        });
    }

    #[test]
    #[ignore = "needs Temporal"]
    fn a_worker_that_is_lost_after_its_push_is_not_repeated() {
        offline(|network| {
            let (cluster, sleeper) = (Cluster::new(network), Sleeper::unique());
            cluster.project.sh(&format!(
                "cd ../shop.git/hooks; echo '#!/bin/sh\n{sleeper}' > post-receive; chmod +x post-receive"
            ));
            let flags = ["--lost-after", "10s"];
            cluster.submit("touch once", &flags).succeeds();
            let (machine, first) = cluster.worker(&[]);
            wait_until(|| sleeper.is_running());

            drop(first);
            let (requests, _second) = (cluster.model.requests().len(), cluster.worker(&[]));

            let batch =
                cluster.submit("touch once", &[&flags[..], &["--wait"]].concat()).succeeds().result.clone();
            assert_eq!(
                json!(results(&batch, "session")),
                each(&result(&machine, &["session", "list"]), "id")
            );
            assert_eq!(cluster.model.requests().len(), requests);
        });
    }
}
