//! Several homes and one PostgreSQL.

use super::postgres::{PASSWORD, Postgres};
use super::*;
use crate::otlp::rows;

fn pair(server: &Postgres) -> [Project; 2] {
    [
        server.member("ann", "git@example.com:acme/shop.git"),
        server.member("bob", "https://example.com/acme/shop"),
    ]
}

/// Any two texts are unrelated, unless both are about money. Each seed is another model.
fn embedder(seed: u64) -> Model {
    Model::scripted([]).computing("/v1/embeddings", move |request| {
        let vector = |text: &Value| {
            let text =
                Some(text.as_str().unwrap()).filter(|it| !it.contains("cents") && !it.contains("money"));
            let mix = |hash: u64, byte| hash.wrapping_mul(131).wrapping_add(u64::from(byte));
            let mut random = fastrand::Rng::with_seed(text.unwrap_or_default().bytes().fold(seed, mix));
            json!({"embedding": (0..256).map(|_| random.i8(..)).collect::<Vec<_>>()})
        };
        (200, json!({"data": request["input"].as_array().unwrap().iter().map(vector).collect::<Vec<_>>()}))
    })
}

fn using(project: &Project, embedder: &Model) -> Project {
    project.clone().with_env("EMBEDDING_BASE_URL", embedder.url()).with_env("EMBEDDING_MODEL", "minilm")
}

fn told(project: &Project, question: &str) -> String {
    let model = Model::scripted([]);
    project.turn(&model, &["ask", question]).succeeds();
    model.told()
}

/// What the database has equals what the logs have.
#[track_caller]
fn assert_complete(server: &Postgres, members: &[&Project]) {
    for (table, local) in [
        ("sessions", "sessions"),
        ("tasks", "turns"),
        ("metrics WHERE outcome IS NOT NULL", "turns"),
        ("steps", "events WHERE kind = 'replied'"),
        ("tool_calls", "events WHERE kind = 'tool_answered'"),
    ] {
        let kept: u64 = members.iter().map(|it| rows(it, "count(*)", local)[0][0].as_u64().unwrap()).sum();
        assert_eq!(server.sql(&format!("SELECT count(*) FROM tiller.{table}")), kept.to_string(), "{table}");
    }
    for (report, figure) in [(&["usage"][..], "/total/usage/output"), (&["metrics", "summary"], "/steps")] {
        let of = |member, flags: &[&str]| {
            result(member, &[report, flags].concat()).pointer(figure).unwrap().as_u64()
        };
        let sum = members.iter().map(|member| of(member, &[])).sum();
        members.iter().for_each(|member| assert_eq!(of(member, &["--team"]), sum));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_homes_share_notes_and_metrics() {
    offline(|network| {
        let server = Postgres::new(network);
        let [ann, bob] = pair(&server);
        let stranger = server.member("eve", "https://example.com/acme/blog");

        result(&ann, &["memory", "add", "Prices are kept in whole cents", "--tag", "Billing"]);
        ann.turn(&fixing(), &["run", TASK]).verified("");

        assert_has(
            &told(&bob, "are prices kept in cents?"),
            "today, from ann) Prices are kept in whole cents",
        );
        assert_lacks(&told(&stranger, "are prices kept in cents?"), "whole cents");
        assert_eq!(each(&result(&stranger, &["memory", "search", "cents", "--all"]), "by"), json!(["ann"]));
        assert_eq!(
            each(&result(&bob, &["memory", "list", "--team", "--tag", "billing"]), "id"),
            json!([null])
        );
        assert_complete(&server, &[&ann, &bob, &stranger]);
        let turns = result(&bob, &["metrics", "last", "--team", "--project", "."]);
        assert_eq!(each(&turns, "prompt"), json!(["are prices kept in cents?", TASK]));
        assert_eq!(turns["items"][1], result(&ann, &["metrics", "last"])["items"][0]);
        assert_eq!(server.sql("SELECT path, change FROM tiller.changed_files"), "calc.py|changed");

        assert_has(&told(&bob, TASK), "The sign was wrong");
        let session = turns["items"][1]["session"].as_str().unwrap();
        ann.turn(&Model::scripted([say("VERDICT: APPROVE")]), &["review", "--session", session]).succeeds();
        assert_eq!(server.sql("SELECT session, verdict FROM tiller.reviews"), format!("{session}|approved"));
        result(&ann, &["undo"]);
        result(&ann, &["memory", "forget", "1"]);
        assert_eq!(result(&bob, &["memory", "list", "--team"])["items"], json!([]));

        server.sql("DELETE FROM tiller.machines WHERE name = 'eve'");
        assert_complete(&server, &[&ann, &bob]);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_dies_mid_run_loses_no_row_and_doubles_none() {
    offline(|network| {
        let server = Postgres::new(network);
        let [ann, bob] = pair(&server);
        let (early, dying) = (ann.clone(), server.clone());
        let model = Model::scripted([
            shell("printf 'a\\0b'"),
            read("calc.py").after(move || drop(result(&early, &["sync"]))),
            edit("calc.py", "a - b", "a + b").after(move || dying.crash()),
        ]);

        let ran = Ran::of(&mut ann.launcher(&model, &["run", TASK, "--approval", "auto"]));

        assert_has(&ran.succeeds().stderr, "not yet sent to the team");
        bob.node();
        assert_has(
            &bob.plainly(&["memory", "add", "Deploys are on Fridays"]).succeeds().stderr,
            "connection refused",
        );
        bob.turn(&fixing(), &["run", TASK]).verified("");
        ann.tiller(&["usage", "--team"]).refused(69, "PostgreSQL at 127.0.0.1");
        server.start();
        // Bob's node catches up unasked.
        wait_until(|| server.sql("SELECT count(*) FROM tiller.tasks WHERE outcome = 'verified'") == "1");
        assert_eq!(server.sql("SELECT count(*) FROM tiller.steps"), "4");

        // This time it dies within Ann's transaction, when some of her rows are in.
        let _lock = Running::start(&mut server.psql("BEGIN; LOCK tiller.tool_calls; SELECT pg_sleep(600)"));
        wait_until(|| {
            server.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
        });
        let sending = Running::start(ann.command(binary()).arg("sync"));
        wait_until(|| server.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1");
        server.crash();
        sending.wait().refused(69, "PostgreSQL");
        server.start();

        assert_has(&told(&ann, "are deploys on Fridays?"), "from bob) Deploys are on Fridays");
        assert_complete(&server, &[&ann, &bob]);
        assert_eq!(server.sql("SELECT count(*) FROM tiller.notes"), "3");
        assert_eq!(result(&ann, &["sync"])["postgres"], json!({"sessions": 0, "notes": 0}));
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn notes_are_found_by_meaning_through_the_index_and_only_by_the_same_model() {
    offline(|network| {
        let (server, model, other) = (Postgres::new(network), embedder(1), embedder(2));
        let [ann, bob] = pair(&server).map(|member| using(&member, &model));
        let filler: Vec<_> = (0..400).map(|number| format!("Fact {number}")).collect();
        result(&ann, &["memory", "add", "--lines", &filler.join("\n")]);
        result(&ann, &["memory", "add", "Prices are in cents"]);
        result(&ann, &["memory", "index"]);
        // So few notes are otherwise quicker to sort.
        server.sql("ALTER DATABASE postgres SET enable_sort = off");

        let found =
            |member: &Project| each(&result(member, &["memory", "search", "money", "--limit", "1"]), "text");

        assert_eq!(found(&bob), json!(["Prices are in cents"]));
        let scans = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'notes_by_meaning'";
        wait_until(|| server.sql(scans) != "0");
        assert_eq!(found(&using(&bob, &other)), json!([]));
        result(&bob, &["memory", "add", "Prices are in cents"]);
        let hits = result(&bob, &["memory", "recall", "prices in cents"]);
        assert_eq!(each(&hits, "id"), json!([1]));
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_what_is_meant_for_the_team_reaches_it_and_only_over_a_trusted_link() {
    offline(|network| {
        let server = Postgres::new(network);
        let [ann, _] = pair(&server);
        let at = |end: &str| ann.clone().with_env("TILLER_POSTGRES_URL", format!("postgres://{end}"));
        at("ann@127.0.0.1/postgres?sslmode=verify-full").tiller(&["sync"]).refused(69, "sslrootcert=FILE");
        ann.clone()
            .with_env("PGPASSWORD", "wrong")
            .tiller(&["sync"])
            .refused(69, "password authentication failed");
        let inline =
            at(&format!("ann:{PASSWORD}@127.0.0.1/postgres?sslmode=require")).with_env("PGPASSWORD", "");
        let model = Model::scripted([shell("echo \"[$TILLER_POSTGRES_URL]\"")]);
        inline.turn(&model, &["run", &format!("my password is {PASSWORD}")]).unchanged();
        assert_has(&model.results()[0], "[]");
        assert_has(&server.sql("SELECT prompt FROM tiller.tasks"), "my password is [secret-");
        assert_lacks(&inline.plainly(&["config"]).stdout, PASSWORD);

        let row = json!({"type": "user", "uuid": "u", "timestamp": "2026-03-02T12:00:00.000Z", "cwd": ann.root(),
            "message": {"role": "user", "content": "my private plan"}});
        ann.save(ann.home().join(".claude/projects/shop/s.jsonl"), format!("{row}\n"));
        let imported = result(&ann, &["metrics", "last", "--team", "--agent", "claude-code"]);
        assert_eq!(each(&imported, "prompt"), json!([""]));

        let choosy = server.member("cy", "https://example.com/acme-labs/diary");
        let choosy = choosy.with_settings("postgres.projects = ['example.com/acme']");
        choosy.turn(&fixing(), &["run", TASK]).verified("");
        assert_eq!(result(&choosy, &["sync"])["postgres"], json!({"sessions": 0, "notes": 0}));
        assert_eq!(server.sql("SELECT DISTINCT project FROM tiller.sessions"), "example.com/acme/shop");

        server.sql("INSERT INTO tiller.migrations VALUES (99)");
        ann.tiller(&["sync"]).refused(70, "newer Tiller");
    });
}
