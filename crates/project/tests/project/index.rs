//! Symbols and the map, as the files change.

use std::fs;

use tiller_project::Place;

use crate::Folder;

fn harbour() -> Folder {
    Folder::with(&[
        ("boat.py", "class Boat:\n    def steer(self):\n        pass\n\ndef scuttle():\n    pass\n"),
        ("dock.py", "from boat import Boat\n# Boat\nboat = Boat()\nname = 'Boat'\n"),
        ("race.py", "import boat\n\ndef race():\n    boat.Boat().steer()\n"),
        ("built/copy.py", "class Boat: pass\n"),
        (".gitignore", "built\n"),
    ])
}

fn places(places: &[Place]) -> Vec<String> {
    places.iter().map(|place| format!("{}:{}", place.path, place.line)).collect()
}

#[test]
fn a_symbol_is_found_in_code_and_not_in_comments_strings_or_ignored_files() {
    let folder = harbour();

    let symbol = folder.index().symbol("boat.Boat", 10).unwrap();

    assert_eq!(places(&symbol.definitions), ["boat.py:1"]);
    assert_eq!(places(&symbol.uses), ["dock.py:1", "dock.py:3", "race.py:4"]);
    assert_eq!(symbol.uses[2].text, "boat.Boat().steer()");
}

#[test]
fn a_new_index_sweeps_away_those_of_workspaces_that_are_gone() {
    let (kept, gone, new) = (harbour(), harbour(), harbour());
    let data = kept.scratch.path().join("data");
    let open = |folder: &Folder| tiller_project::Index::open(&folder.jail, &data, &[]).unwrap().parsed;
    let files = || fs::read_dir(data.join("index")).unwrap().count();
    assert_eq!([open(&kept), open(&gone)], [3, 3]);
    let (for_two, name) = (files(), tiller_workspace::key(gone.jail.root()));
    drop(gone);

    open(&new);

    assert_eq!(files(), for_two);
    assert!(!data.join("index").join(name).with_extension("db").exists());
}

#[test]
fn a_name_is_never_taken_for_a_query() {
    let folder = harbour();
    for name in ["", "\"", "Boat\" OR \"x", "NOT", "^", "B*", "é\u{0}"] {
        assert_eq!(folder.index().symbol(name, 10).unwrap().using_files, 0, "{name}");
    }
}

#[test]
fn only_what_has_changed_is_parsed_again() {
    let folder = harbour();
    assert_eq!(folder.index().parsed, 3);
    // A file is trusted to be unchanged only once the clock has moved on from its last write.
    while folder.index().parsed > 0 {}

    folder.save("boat.py", "\nclass Ship:\n    pass\n");
    fs::remove_file(folder.jail.root().join("dock.py")).unwrap();
    let index = folder.index();

    assert_eq!(index.parsed, 1);
    assert_eq!(places(&index.symbol("Ship", 10).unwrap().definitions), ["boat.py:2"]);
    let gone = index.symbol("Boat", 10).unwrap();
    assert_eq!((gone.defining_files, places(&gone.uses)), (0, vec!["race.py:4".to_owned()]));
}

#[test]
fn the_map_keeps_to_its_budget_with_what_is_used_most_or_asked_for() {
    let folder = harbour();
    let index = folder.index();

    assert_eq!(index.map("", 8).unwrap(), "boat.py\n 1 class Boat\n");
    assert_eq!(index.map("Steer", 14).unwrap(), "boat.py\n 1 class Boat\n  2 def steer(self)\n");
    assert!(index.map("", 1000).unwrap().contains("def scuttle()"));
}

#[test]
fn a_definition_gets_no_credit_for_uses_of_the_standard_librarys_names() {
    let user = "fn f() { read_chart(); text.trim(); Ok(()) }";
    let own = "enum Health { Ok }\npub fn trim() {}\npub fn read_chart(\n    a: u8,\n) {}";
    let other = "fn f() { text.trim(); Ok(()) }";
    let folder = Folder::with(&[("a.rs", own), ("b.rs", user), ("c.rs", other)]);
    assert_eq!(folder.index().map("", 12).unwrap(), "a.rs\n 3 pub fn read_chart(a: u8)\n");
}
