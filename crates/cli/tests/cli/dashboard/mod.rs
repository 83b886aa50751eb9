//! The dashboard's door: its link, its cookie and its key. `browser` has the pages themselves.

mod browser;

use std::time::{Duration, SystemTime};

use tiller_testkit::*;

const CALL: &str = "POST /v1/ops/session/list";

/// The path of a new link.
fn invite(project: &Project, flags: &[&str]) -> String {
    let ran = project.tiller(&[&["dashboard"], flags].concat());
    let [link, url] = ["link", "url"].map(|name| ran.succeeds().result[name].as_str().unwrap());
    format!("GET {}", link.strip_prefix(url).unwrap())
}

/// The cookie and the key as headers, if the link gives them.
fn follow(node: &Node, link: &str) -> Option<[String; 2]> {
    let head = node.send(link, &[], "").head;
    let after = |start| head.split(start).nth(1)?.split([';', '\r']).next();
    Some([
        format!("Cookie: other=1; {}", after("set-cookie: ")?),
        format!("Tiller-Key: {}", after("/#key=")?),
    ])
}

#[test]
fn a_link_signs_one_browser_in_and_a_call_needs_both_halves_of_its_pass() {
    let project = Project::empty();
    let (link, node) = (invite(&project, &[]), project.node());
    node.send(&link.replace("GET", "HEAD"), &[], "");

    let [cookie, key] = follow(&node, &link).unwrap();

    assert_eq!(follow(&node, &link), None);
    let status = |headers: &[&str]| node.send(CALL, headers, "{}").status;
    assert_eq!(status(&[&cookie, &key]), 200);
    let [_, another_key] = follow(&node, &invite(&project, &[])).unwrap();
    assert_eq!(
        [status(&[]), status(&[&cookie]), status(&[&key]), status(&[&cookie, &another_key])],
        [401; 4]
    );
    assert_eq!(status(&[&cookie, &key, "Origin: http://127.0.0.1:1"]), 403);
    assert_eq!(node.send(&invite(&project, &[]), &["Host: tiller.example"], "").status, 403);
}

#[test]
fn a_pass_outlasts_the_node_until_it_is_signed_out_and_an_old_link_is_void() {
    let project = Project::empty();
    let pass = follow(&project.node(), &invite(&project, &[])).unwrap();
    let (pass, late) = (pass.each_ref().map(String::as_str), invite(&project, &[]));
    project.tiller(&["node", "stop"]).succeeds();
    for file in std::fs::read_dir(project.tiller_home().join("node/passes")).unwrap() {
        let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
        std::fs::File::open(file.unwrap().path()).unwrap().set_modified(an_hour_ago).unwrap();
    }

    let node = project.node();

    assert_eq!((node.send(CALL, &pass, "{}").status, follow(&node, &late)), (200, None));
    invite(&project, &["--sign-out"]);
    assert_eq!(node.send(CALL, &pass, "{}").status, 401);
}

#[test]
fn the_page_may_load_only_from_the_node_and_its_cookie_is_hidden_from_scripts() {
    let project = Project::empty();
    let node = project.node();

    let page = node.send("GET /", &[], "");

    assert_has(&page.head, "content-security-policy: default-src 'none'; script-src 'self';");
    assert_has(&node.send(&invite(&project, &[]), &[], "").head, "; httponly; samesite=strict");
}

#[test]
fn only_at_a_terminal_is_a_browser_opened_and_it_gets_a_link_of_its_own() {
    let project = Project::empty()
        .with("browser", "#!/bin/sh\necho \"$1\" >> opened\n")
        .with_env("BROWSER", "./browser");
    project.sh("chmod +x browser");
    project.plainly(&["dashboard"]).succeeds();
    let mut command = project.command(binary());
    command.arg("dashboard");

    let mut terminal = Terminal::start(command);

    assert_eq!(terminal.sees("/sign-in?ticket=").exit(), 0);
    wait_until(|| project.has("opened") && project.text("opened").ends_with('\n'));
    let (opened, node) = (project.text("opened"), project.node());
    assert_eq!(opened.lines().count(), 1);
    assert_lacks(&terminal.screen(), opened.trim());
    assert!(follow(&node, &opened.trim().replace(&node.url, "GET ")).is_some());
}
