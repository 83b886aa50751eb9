//! A real PostgreSQL, in the test's own network. It takes only TLS, with a password.

use std::path::PathBuf;

use super::*;

pub const PASSWORD: &str = "c0rrect-h0rse-battery";

#[derive(Clone)]
pub struct Postgres(Project);

impl Postgres {
    pub fn new(_: &Offline) -> Self {
        let programs = std::env::var("TILLER_TEST_POSTGRES").unwrap();
        let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
        let folder = Project::empty().with_env("PATH", path).with_env("PGPASSWORD", PASSWORD);
        let server = Self(folder.with("password", PASSWORD));
        server.unprivileged("initdb --no-sync -U ann --pwfile password data");
        server.0.sh("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
            $new -subj /CN=authority -keyout ca.key -out ca.crt
            $new -subj /CN=server -keyout data/server.key -out data/server.crt -CA ca.crt -CAkey ca.key \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
            chmod 600 data/server.key
            echo 'hostssl all all 127.0.0.1/32 scram-sha-256' > data/pg_hba.conf");
        server.start();
        server
    }

    /// It refuses to run as root.
    fn unprivileged(&self, command: &str) {
        self.0.sh(&format!("unshare --map-user 65534 --map-group 65534 {command}"));
    }

    pub fn start(&self) {
        self.unprivileged("pg_ctl start -D data -l log -o \"-h 127.0.0.1 -k '' -c ssl=on\"");
    }

    /// As in a crash: no transaction is finished, and no client is told.
    pub fn crash(&self) {
        self.unprivileged("pg_ctl stop -D data -m immediate");
    }

    pub fn authority(&self) -> PathBuf {
        self.0.root().join("ca.crt")
    }

    pub fn url(&self) -> String {
        format!("postgres://ann@127.0.0.1/postgres?sslrootcert={}", self.authority().display())
    }

    pub fn psql(&self, sql: &str) -> std::process::Command {
        let mut psql = self.0.command("psql");
        psql.args(["-h", "127.0.0.1", "-U", "ann", "-d", "postgres", "-Atc", sql]);
        psql
    }

    /// Rows, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        Ran::of(&mut self.psql(sql)).succeeds().stdout.trim().into()
    }

    /// A person with a home of their own, and a clone of the shop that has a bug.
    pub fn member(&self, name: &str, origin: &str) -> Project {
        let project = Project::with_a_bug().committed().with_env("TILLER_POSTGRES_URL", self.url());
        project.sh(&format!("git remote add origin {origin}"));
        project
            .with_env("PGPASSWORD", PASSWORD)
            .with_settings(format!("[postgres]\nname = '{name}'\nwait = '2m'"))
    }
}
