//! Walks a script's syntax tree, and hands each simple command and redirection to the judge.

use std::mem::{replace, take};
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::judge::{Input, Judge};
use super::word::{Form, WILDCARDS, Word};
use crate::listed;

/// For the script and all that it hands to other shells. Each of those counts as at least 1 KiB.
pub(super) const MAX_SCRIPT_BYTES: usize = 256 << 10;
/// The parser reports every 100 steps. On a broken script or a very long pipeline, its time and memory grow
/// with the square of the steps.
const MAX_PROGRESS_REPORTS: usize = 200;
/// One step can read the rest of the script again for each of its words, so reading has a limit of its own.
const MAX_READS: usize = 8192;
const READ_BYTES: usize = 1024;
const STATEMENT_LISTS: &str = "program compound_statement subshell do_group if_statement elif_clause \
    else_clause while_statement case_item command_substitution process_substitution";

impl Judge<'_> {
    pub fn script(&mut self, source: &str) {
        let Some(left) = self.bytes_left.checked_sub(source.len().max(1 << 10)) else {
            return self.verdict.unreadable("it is longer than 256 KiB");
        };
        self.bytes_left = left;
        let Some(tree) = parse(source) else {
            return self
                .verdict
                .unreadable("it is broken or has too many parts; split it, or put it in a file");
        };
        // The grammar joins the lines at `\` and CRLF, and bash does not.
        if tree.root_node().has_error() || source.contains("\\\r") || source.contains('\0') {
            self.verdict.unreadable("it does not parse as bash");
        }
        Walk { judge: self, source, trailing: Vec::new() }.node(tree.root_node());
    }
}

fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    // The grammar's version is fixed at build time, and the tests show that it loads.
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut progress = |state: &ParseState| {
        // While it recovers from an error, each step may read the rest of the script.
        reports += if state.has_error() { 40 } else { 1 };
        if reports > MAX_PROGRESS_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut reads = 0;
    let mut read = |at: usize, _| {
        reads += 1;
        let rest = source.as_bytes().get(at..).filter(|_| reads <= MAX_READS).unwrap_or_default();
        &rest[..rest.len().min(READ_BYTES)]
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| reads <= MAX_READS)
}

struct Walk<'j, 'a, 't> {
    judge: &'j mut Judge<'a>,
    source: &'t str,
    /// Redirections that the grammar hangs on a whole list or pipeline, with the command they belong to.
    trailing: Vec<(Node<'t>, Vec<Node<'t>>)>,
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

impl<'t> Walk<'_, '_, 't> {
    fn text(&self, node: Node) -> &'t str {
        &self.source[node.byte_range()]
    }

    fn node(&mut self, node: Node<'t>) {
        if !node.is_named() || !self.judge.descend() {
            return;
        }
        match node.kind() {
            "command" => self.command(node),
            "redirected_statement" => self.redirected(node),
            "pipeline" => self.pipeline(node),
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => {
                self.redirections(&[node], &mut Vec::new())
            }
            "variable_assignment" => self.assignment(node, true),
            "subshell" | "command_substitution" | "process_substitution" => {
                let folders = self.judge.folders.clone();
                self.sequence(node);
                self.judge.folders = folders;
            }
            "function_definition" => {
                self.judge.verdict.opaque();
                let name = node.child_by_field_name("name").map(|name| self.text(name).to_owned());
                let outer = replace(&mut self.judge.function, name);
                self.sequence(node);
                self.judge.function = outer;
            }
            "for_statement" => {
                let name = node.child_by_field_name("variable").map_or("", |name| self.text(name));
                let values: Vec<_> = node.children_by_field_name("value", &mut node.walk()).collect();
                let mut values: Vec<_> = values.into_iter().map(|value| self.word(value)).collect();
                self.judge.assign(name, values.pop().filter(|_| values.is_empty()));
                node.child_by_field_name("body").into_iter().for_each(|body| self.node(body));
            }
            "word" | "regex" | "extglob_pattern" | "string_content" => {
                self.expect_no_command(self.text(node))
            }
            kind => {
                // Bash evaluates a variable's text as code in arithmetic, in subscripts and in `${x@P}`.
                let text = self.text(node);
                let evaluates = match kind {
                    "arithmetic_expansion" => text.contains(char::is_alphabetic) || text[1..].contains('$'),
                    "test_command" => text.contains("-v") || (!text.starts_with("[ ") && text.contains('$')),
                    "expansion" => text.contains(['@', '!', '=']) || text.replace(":-", "").contains(':'),
                    "compound_statement" => text.starts_with("(("),
                    "declaration_command" => !text.starts_with("export ") || text.contains(['\'', '"', '\\']),
                    _ => listed("subscript c_style_for_statement unset_command", kind),
                };
                if evaluates {
                    self.judge.verdict.change();
                }
                self.sequence(node);
            }
        }
        self.judge.ascend();
    }

    fn sequence(&mut self, node: Node<'t>) {
        let (children, separate) = (children(node), listed(STATEMENT_LISTS, node.kind()));
        for (index, &child) in children.iter().enumerate() {
            if separate || child.kind() == "||" {
                self.judge.folders.doubt();
            }
            let forked = self.judge.forked;
            self.judge.forked |= children.get(index + 1).is_some_and(|next| next.kind() == "&");
            self.node(child);
            self.judge.forked = forked;
        }
    }

    fn pipeline(&mut self, node: Node<'t>) {
        let (downloads, forked) = (self.judge.downloads, replace(&mut self.judge.forked, true));
        let input = self.judge.input.clone();
        for stage in children(node) {
            if stage.is_named() {
                let folders = self.judge.folders.clone();
                self.node(stage);
                // The grammar reads `cd x && a > f | b` as if the whole list were the first stage.
                if stage.kind() == "command" {
                    self.judge.folders = folders;
                }
            } else if self.judge.downloads > downloads {
                self.judge.input = Input::Download;
            } else if self.judge.input != Input::Download {
                self.judge.input = Input::Pipe;
            }
        }
        (self.judge.input, self.judge.forked) = (input, forked);
        self.judge.found.clear();
    }

    fn redirected(&mut self, node: Node<'t>) {
        let body = node.child_by_field_name("body");
        let redirects: Vec<_> = children(node).into_iter().filter(|child| Some(*child) != body).collect();
        let mut last = body;
        while let Some(group) = last.filter(|last| listed("list pipeline negated_command", last.kind())) {
            last = children(group).pop();
        }
        let input = self.judge.input.clone();
        match last.filter(|last| last.kind() == "command") {
            Some(command) => self.trailing.push((command, redirects.clone())),
            None => self.redirections(&redirects, &mut Vec::new()),
        }
        body.into_iter().for_each(|body| self.node(body));
        self.judge.input = input;
        // In `cat <<END | sh`, the rest of the line hangs under the here-document.
        let rest = redirects
            .iter()
            .filter(|node| node.kind() == "heredoc_redirect")
            .flat_map(|node| children(*node));
        rest.filter(|node| continues_line(node.kind())).for_each(|node| self.node(node));
    }

    fn command(&mut self, node: Node<'t>) {
        let mut redirects =
            self.trailing.pop_if(|(command, _)| *command == node).map_or(Vec::new(), |(_, nodes)| nodes);
        let (mut words, mut end) = (Vec::new(), None);
        for child in children(node) {
            // The grammar splits a word at `\` and a newline, and runs on into a line that starts with `\`.
            let gap = end.replace(child.end_byte()).map_or(" ", |end| &self.source[end..child.start_byte()]);
            let spaces = gap.replace("\\\n", "");
            if spaces.contains('\n')
                || self.text(child).starts_with('\n')
                || (spaces.is_empty() && !child.kind().ends_with("redirect"))
            {
                self.judge.verdict.unreadable("a backslash makes its words ambiguous");
            }
            match child.kind() {
                "variable_assignment" => self.assignment(child, false),
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                "subshell" => self.node(child),
                _ => words.push(self.word(child)),
            }
        }
        let input = self.judge.input.clone();
        self.redirections(&redirects, &mut words);
        self.judge.command(&words);
        self.judge.input = input;
    }

    /// Words that follow a redirection's target are the command's, and are added to `words`.
    fn redirections(&mut self, redirects: &[Node<'t>], words: &mut Vec<Word>) {
        for &redirect in redirects {
            let parts = children(redirect);
            let operator = parts.iter().find(|part| !part.is_named()).map_or("", |part| part.kind());
            let mut target = None;
            for &part in parts.iter().filter(|part| part.is_named()) {
                match part.kind() {
                    "heredoc_body" => {
                        let start = parts.iter().find(|part| part.kind() == "heredoc_start");
                        if !start.is_some_and(|start| self.text(*start).contains(['\'', '"', '\\'])) {
                            self.word(part);
                        }
                        self.judge.input = Input::Text(self.text(part).into());
                    }
                    "file_redirect" | "herestring_redirect" => self.redirections(&[part], words),
                    kind if listed("file_descriptor heredoc_start heredoc_end comment", kind)
                        || continues_line(kind) => {}
                    _ if target.is_none() && !listed("<< <<- >&- <&-", operator) => {
                        target = Some(self.word(part))
                    }
                    _ => words.push(self.word(part)),
                }
            }
            target.into_iter().for_each(|target| self.judge.redirect(operator, &target));
        }
    }

    /// `lasting` is false for an assignment before a command, which holds only for that command.
    fn assignment(&mut self, node: Node<'t>, lasting: bool) {
        let value = node.child_by_field_name("value").map(|value| self.word(value)).unwrap_or_default();
        let Some(name) = node.child_by_field_name("name") else { return };
        self.node(name);
        let appends = self.source[name.end_byte()..].starts_with('+');
        self.judge.assign(self.text(name), Some(value).filter(|_| lasting && !appends));
    }

    fn word(&mut self, node: Node<'t>) -> Word {
        let mut word = Word::default();
        self.add_piece(node, false, &mut word);
        let raw = self.text(node);
        if raw == "~" || raw.starts_with("~/") {
            word.text.replace_range(..word.text.len().min(1), &self.judge.context.home.to_string_lossy());
        } else if raw.starts_with('~') {
            word.form = word.form.max(Form::Unknown);
        } else if word.form == Form::Pattern && !word.text.replace("{}", "").contains(WILDCARDS) {
            word.form = Form::Literal;
        }
        word
    }

    fn add_piece(&mut self, node: Node<'t>, quoted: bool, word: &mut Word) {
        let text = self.text(node);
        match node.kind() {
            "command_name" | "concatenation" => {
                children(node).into_iter().for_each(|piece| self.add_piece(piece, quoted, word));
            }
            "raw_string" => word.text.push_str(text.trim_matches('\'')),
            kind @ ("string" | "heredoc_body") => {
                let margin = usize::from(kind == "string" && text.len() > 1 && text.ends_with('"'));
                let mut at = node.start_byte() + margin;
                for piece in children(node)
                    .into_iter()
                    .filter(|piece| piece.is_named() && !piece.kind().ends_with("content"))
                {
                    // The grammar may count the blanks before an expansion as part of it.
                    let start = piece.end_byte() - self.text(piece).trim_start().len();
                    self.add_text(&self.source[at.min(start)..start], true, word);
                    self.add_piece(piece, true, word);
                    at = piece.end_byte();
                }
                self.add_text(&self.source[at..at.max(node.end_byte() - margin)], true, word);
            }
            "word" | "number" | "brace_expression" | "$" | "==" | "=~"
                if node.kind() != "number" || node.child_count() == 0 =>
            {
                self.add_text(text, quoted, word);
            }
            _ => {
                let downloads = self.judge.downloads;
                let found = take(&mut self.judge.found);
                self.node(node);
                self.judge.found = found;
                let form = if self.judge.downloads > downloads { Form::Downloaded } else { Form::Unknown };
                let text = text.trim_start();
                let known = self.judge.expand(text).filter(|value| {
                    quoted
                        || value.form != Form::Literal
                        || !value.text.contains(|c: char| c.is_whitespace() || WILDCARDS.contains(&c))
                });
                word.append(
                    &known.unwrap_or_else(|| Word::new(&text[..text.floor_char_boundary(200)], form)),
                );
            }
        }
    }

    fn add_text(&mut self, text: &str, quoted: bool, word: &mut Word) {
        self.expect_no_command(text);
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            match (letter, letters.clone().next()) {
                ('\\', Some(next)) if !quoted || "$`\"\\\n".contains(next) => {
                    word.text.extend(letters.next().filter(|next| *next != '\n'));
                }
                _ => {
                    if !quoted && WILDCARDS.contains(&letter) {
                        word.form = word.form.max(Form::Pattern);
                    } else if letter == '$'
                        && letters
                            .as_str()
                            .starts_with(|next: char| next.is_alphabetic() || "{[_".contains(next))
                    {
                        word.form = word.form.max(Form::Unknown);
                    }
                    word.text.push(letter);
                }
            }
        }
    }

    /// The grammar takes some substitutions, in here-documents and in `${..}`, for plain text.
    fn expect_no_command(&mut self, text: &str) {
        let text = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
        if text.contains('`') || text.contains("$(") {
            self.judge.verdict.unreadable(
                "its text holds `...` or $(...); to keep those as text, use single quotes or <<'END'",
            );
        }
    }
}

fn continues_line(kind: &str) -> bool {
    kind.ends_with("_statement")
        || kind.ends_with("command")
        || listed("pipeline list subshell function_definition variable_assignment variable_assignments", kind)
}
