//! Rust keeps tests beside the code, so the original tests are grafted onto the new code item by item.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tree_sitter::{Node, Parser};

use super::splice;

/// Modules nested deeper than this are compared as a whole.
const MAX_DEPTH: usize = 32;

/// The new source with the original test items and doctests. It is `new` itself if tests were only added.
pub(super) fn graft(old: &str, new: &str) -> Option<String> {
    if ![old, new].iter().any(|source| source.contains("test") || source.contains("```")) {
        return Some(new.to_owned());
    }
    if old.lines().any(|line| line.trim() == "#![cfg(test)]") {
        return only_adds_tests(old, new).then(|| new.to_owned());
    }
    let (before, after) = (Outline::of(old, Part::Code)?, Outline::of(new, Part::Code)?);
    let mut edits = doctest_edits(&before, &after);
    if !tests_survive(&before, &after) {
        edits.extend(test_edits(&before, &after));
    }
    Some(splice(new, edits))
}

/// For a file that is all tests.
pub(super) fn only_adds_tests(old: &str, new: &str) -> bool {
    let outlines = Outline::of(old, Part::InTest).zip(Outline::of(new, Part::InTest));
    outlines.is_some_and(|(before, after)| tests_survive(&before, &after))
}

/// Whether the two differ in nothing but tests, comments and the space between items.
pub(super) fn same_code(old: &str, new: &str) -> bool {
    let code = |source| {
        let outline = Outline::of(source, Part::Code)?;
        let items = outline.parts(|part| part == Part::Code);
        Some(items.map(|item| (item.scope.clone(), item.text)).collect::<Vec<_>>())
    };
    code(old).is_some_and(|before| Some(before) == code(new))
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Code,
    /// Marked `#[test]` or `#[cfg(test)]`, within code.
    Test,
    InTest,
}

struct Item<'a> {
    /// The header of each module, trait or impl around it.
    scope: String,
    /// What tells it from its neighbours: its name if it has one, and otherwise its header or its text.
    name: &'a str,
    kind: String,
    part: Part,
    /// From its first attribute or doc comment to its end.
    range: Range<usize>,
    /// The same, less the body of a module, trait or impl.
    text: &'a str,
    docs: Vec<Range<usize>>,
}

impl Item<'_> {
    fn key(&self) -> (&str, &str, &str) {
        (&self.scope, &self.kind, self.name)
    }
}

struct Outline<'a> {
    source: &'a str,
    items: Vec<Item<'a>>,
    /// Where an item can be appended to each scope.
    ends: HashMap<String, usize>,
}

impl<'a> Outline<'a> {
    fn of(source: &'a str, part: Part) -> Option<Self> {
        let mut parser = Parser::new();
        // The grammar's version is fixed at build time, and the tests show that it loads.
        parser.set_language(&tree_sitter_rust::LANGUAGE.into()).ok()?;
        let tree = parser.parse(source, None)?;
        let mut outline =
            Self { source, items: Vec::new(), ends: HashMap::from([(String::new(), source.len())]) };
        outline.add_scope(tree.root_node(), "", part, 0);
        Some(outline)
    }

    fn add_scope(&mut self, list: Node, scope: &str, outer: Part, depth: usize) {
        let source = self.source;
        let (mut start, mut docs, mut marked) = (None, Vec::new(), false);
        let opening = list.start_byte() + usize::from(depth > 0);
        let mut own_docs = Vec::new();
        for node in list.named_children(&mut list.walk()) {
            let text = &source[node.byte_range()];
            match node.kind() {
                "line_comment" | "block_comment" if node.child_by_field_name("inner").is_some() => {
                    own_docs.push(node.byte_range());
                }
                "line_comment" | "block_comment" if node.child_by_field_name("outer").is_none() => {}
                "line_comment" | "block_comment" => {
                    start.get_or_insert(node.start_byte());
                    docs.push(node.byte_range());
                }
                "attribute_item" => {
                    start.get_or_insert(node.start_byte());
                    marked |= marks_a_test(text);
                }
                kind => {
                    let part = match (outer, std::mem::take(&mut marked)) {
                        (Part::Code, false) => Part::Code,
                        (Part::Code, true) => Part::Test,
                        _ => Part::InTest,
                    };
                    let body = node
                        .child_by_field_name("body")
                        .filter(|body| body.kind() == "declaration_list" && depth < MAX_DEPTH);
                    let head_end = body.map_or(node.end_byte(), |body| body.start_byte());
                    let named = node.child_by_field_name("name").map(|name| name.byte_range());
                    let name = source[named.unwrap_or(node.start_byte()..head_end)].trim();
                    let range = start.take().unwrap_or(node.start_byte())..node.end_byte();
                    let (text, docs) = (&source[range.start..head_end], std::mem::take(&mut docs));
                    self.items.push(Item {
                        scope: scope.into(),
                        name,
                        kind: kind.into(),
                        part,
                        range,
                        text,
                        docs,
                    });
                    if let Some(body) = body {
                        let scope = format!("{scope}/{}", &name[..name.floor_char_boundary(120)]);
                        self.ends.insert(scope.clone(), source.floor_char_boundary(body.end_byte() - 1));
                        self.add_scope(body, &scope, part, depth + 1);
                    }
                }
            }
        }
        if outer == Part::Code {
            let (range, docs) = (opening..opening, own_docs);
            self.items.push(Item {
                scope: scope.into(),
                name: "",
                kind: "//!".into(),
                part: outer,
                range,
                text: "",
                docs,
            });
        }
    }

    fn parts(&self, wanted: fn(Part) -> bool) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(move |item| wanted(item.part))
    }

    /// The fenced examples in an item's docs, each with its opening fence, which may say `ignore`.
    fn examples(&self, item: &Item) -> Vec<String> {
        let lines = item.docs.iter().flat_map(|range| self.source[range.clone()].lines());
        let docs: Vec<&str> = lines.map(|line| line.trim_start_matches([' ', '\t', '/', '!', '*'])).collect();
        docs.join("\n").split("```").skip(1).step_by(2).map(str::to_owned).collect()
    }
}

/// `#[test]`, `#[tokio::test(..)]`, `#[rstest]`, `#[cfg(test)]`, `#[cfg(all(test, ..))]` and the like.
fn marks_a_test(attribute: &str) -> bool {
    let attribute: String = attribute.chars().filter(|c| !c.is_whitespace()).collect();
    let inner = attribute.trim_start_matches("#[").trim_end_matches(']');
    match inner.split_once('(').unwrap_or((inner, "")) {
        ("cfg", "test)") => true,
        ("cfg", all) => {
            all.starts_with("all(")
                && all.split([',', '(', ')']).any(|word| word == "test")
                && !all.contains("not(test")
                && !all.contains("any(")
        }
        (path, _) => path.ends_with("test") || path.ends_with("test_case") || path.ends_with("quickcheck"),
    }
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether every original test is as it was, with nothing added that could change what it means.
fn tests_survive<'a>(before: &'a Outline, after: &'a Outline) -> bool {
    let texts = |outline: &'a Outline| -> HashSet<(&'a str, &'a str)> {
        outline.parts(|part| part != Part::Code).map(|item| (item.scope.as_str(), item.text)).collect()
    };
    let (old, new) = (texts(before), texts(after));
    let used: HashSet<&str> = old.iter().flat_map(|(_, text)| identifiers(text)).collect();
    let code: HashSet<_> = before.parts(|part| part == Part::Code).map(Item::key).collect();
    let shadows = |item: &Item| match item.kind.as_str() {
        "inner_attribute_item" => true,
        // The names that it brings in stand last in their paths.
        "use_declaration" => item
            .text
            .split([',', '}', ';'])
            .filter_map(|path| identifiers(path.rsplit(':').next()?).last())
            .any(|name| used.contains(name)),
        "mod_item" => false,
        _ => used.contains(item.name) || code.contains(&item.key()),
    };
    let mut added =
        after.parts(|part| part != Part::Code).filter(|item| !old.contains(&(&item.scope, item.text)));
    old.is_subset(&new) && !added.any(|item| before.ends.contains_key(&item.scope) && shadows(item))
}

/// Removes the new source's tests, and puts each original where its namesake stood, or last in its scope.
fn test_edits(before: &Outline, after: &Outline) -> Vec<(Range<usize>, String)> {
    let code: HashSet<_> = before.parts(|part| part == Part::Code).map(Item::key).collect();
    let tests: HashSet<_> = before.parts(|part| part == Part::Test).map(Item::key).collect();
    // A test that lost its attribute looks like code, and would clash with its original.
    let unmarked = |item: &Item| tests.contains(&item.key()) && !code.contains(&item.key());
    let removed = after.items.iter().filter(|item| item.part == Part::Test || unmarked(item));
    let places: HashMap<_, _> = removed.clone().map(|item| (item.key(), item.range.start)).collect();
    let restored = before.parts(|part| part == Part::Test).map(|item| {
        let text = &before.source[item.range.clone()];
        match places.get(&item.key()) {
            Some(&at) => (at..at, text.to_owned()),
            None => {
                let at = after.ends.get(&item.scope).copied().unwrap_or(after.source.len());
                (at..at, format!("\n{text}\n"))
            }
        }
    });
    removed.map(|item| (item.range.clone(), String::new())).chain(restored).collect()
}

/// Gives back its original docs to each surviving item that lost or changed an example.
fn doctest_edits(before: &Outline, after: &Outline) -> Vec<(Range<usize>, String)> {
    // Items under different `cfg`s may share a key, and then pair up in order.
    let mut current: HashMap<_, Vec<&Item>> = HashMap::new();
    for item in after.items.iter().rev().filter(|item| item.part == Part::Code) {
        current.entry(item.key()).or_default().push(item);
    }
    let mut edits = Vec::new();
    for old in before.parts(|part| part == Part::Code) {
        let Some(new) = current.get_mut(&old.key()).and_then(Vec::pop) else { continue };
        let examples: HashSet<String> = after.examples(new).into_iter().collect();
        if !before.examples(old).iter().all(|example| examples.contains(example)) {
            let docs = old.docs.iter().map(|range| format!("{}\n", before.source[range.clone()].trim_end()));
            edits.push((new.range.start..new.range.start, docs.collect()));
            edits.extend(new.docs.iter().map(|range| (range.clone(), String::new())));
        }
    }
    edits
}
