//! `top` as rows: the totals and the machine, the list, the pane beside or beneath it, and the keys.

use anstyle::Style;
use tiller_core::outcome::Outcome;
use tiller_core::spelling::name_of;
use tiller_core::standing::State;
use tiller_observe::Spending;
use tiller_ops::{Load, Tile, dollars, project_name, short};
use tiller_show::{BOLD, CYAN, DIM, Line, PLAIN, YELLOW, patch, words};

use super::board::{Board, complaint};
use super::keys::{Input, KEYS, Purpose};
use crate::dialog::field;
use crate::screen::Frame;
use crate::wrap::{self, cut, pad, spread};

/// From this many columns on, the pane stands beside the list.
const WIDE: usize = 140;
/// Each column's heading, its width, whether it is a figure, and how wide the list must be to have it.
const COLUMNS: [(&str, usize, bool, usize); 7] = [
    ("SESSION", 13, false, 0),
    ("STATE", 8, false, 0),
    ("PROJECT", 10, false, 100),
    ("AGENT", 11, false, 76),
    ("TOKENS", 6, true, 60),
    ("COST", 7, true, 60),
    ("MEM", 5, true, 68),
];

impl Board {
    pub fn frame(&mut self, width: usize, height: usize) -> Frame {
        let foot = self.foot(width, height);
        let room = height.saturating_sub(foot.rows.len() + 2);
        self.offered = None;
        let mut body = if self.shows_help {
            KEYS.iter().map(|(keys, does)| Line::of(CYAN, format!("  {keys:11}")).and(PLAIN, does)).collect()
        } else if self.chosen().is_none() {
            let advice = match self.tiles.is_empty() {
                true => "No session is open. Press c to start one in this folder.",
                false => "No session fits the filter. Esc clears it.",
            };
            vec![Line::default(), Line::of(DIM, advice).indented(2)]
        } else if width >= WIDE {
            let left = width * 3 / 5;
            let (mut list, mut pane) =
                (self.list(left, room).into_iter(), self.pane(width - left - 3, room).into_iter());
            let beside = |_| {
                pad(list.next().unwrap_or_default(), left)
                    .and(DIM, " │ ")
                    .then(pane.next().unwrap_or_default())
            };
            (0..room).map(beside).collect()
        } else {
            let list = self.list(width, (self.listed().len() + 1).min(room / 2));
            let pane = self.pane(width, room.saturating_sub(list.len() + 1));
            [list, vec![Line::of(DIM, "─".repeat(width))], pane].concat()
        };
        body.resize(room, Line::default());
        let mut frame = Frame::from([vec![self.head(width), Line::default()], body].concat()).above(foot);
        frame.rows = frame.rows.iter().map(|row| cut(row, width)).collect();
        frame
    }

    fn head(&self, width: usize) -> Line {
        let (mut line, mut total) = (Line::of(BOLD, "tiller top"), Spending::default());
        self.tiles.iter().for_each(|tile| total += tile.spending);
        for state in [State::Waiting, State::Working, State::Queued, State::Paused, State::Idle] {
            if let sessions @ 1.. = self.tiles.iter().filter(|tile| tile.state == state).count() {
                line.push(colour(state), &format!("  {sessions} {}", name_of(&state)));
            }
        }
        let line = line.and(PLAIN, format!("  {}", dollars(&total)));
        let machine = Line::of(DIM, self.load.as_ref().map(machine).unwrap_or_default());
        spread(&line, cut(&machine, width.saturating_sub(wrap::width(&line) + 2)), width)
    }

    fn list(&mut self, width: usize, height: usize) -> Vec<Line> {
        let (chosen, rows) =
            (self.chosen().map(|tile| tile.session.clone()), height.saturating_sub(1).max(1));
        let listed = self.listed();
        let place = listed.iter().position(|tile| Some(&tile.session) == chosen.as_ref()).unwrap_or(0);
        let first = self
            .first_row
            .clamp((place + 1).saturating_sub(rows), place)
            .min(listed.len().saturating_sub(rows));
        let row = |tile: &&Tile| {
            let memory = self.load.as_ref().and_then(|load| load.sessions.get(&tile.session.0));
            let is_chosen = Some(&tile.session) == chosen.as_ref();
            let cells = [
                (if is_chosen { CYAN.bold() } else { PLAIN }, tile.handle()),
                (colour(tile.state), name_of(&tile.state)),
                (DIM, project_name(&tile.project)),
                (DIM, tile.executor.clone()),
                (PLAIN, short(tile.spending.usage.total())),
                (PLAIN, dollars(&tile.spending)),
                (PLAIN, memory.map(|bytes| size(*bytes)).unwrap_or_default()),
            ];
            cut(
                &Line::of(CYAN.bold(), if is_chosen { "› " } else { "  " })
                    .then(columns(cells, width))
                    .then(doing(tile)),
                width,
            )
        };
        let headings =
            columns(COLUMNS.map(|(heading, ..)| (DIM, heading.into())), width).and(DIM, "DOING").indented(2);
        let position =
            if listed.len() > rows { format!("{}/{}", place + 1, listed.len()) } else { String::new() };
        let headings = spread(&headings, Line::of(DIM, position), width);
        let lines = [headings].into_iter().chain(listed.iter().skip(first).take(rows).map(row)).collect();
        self.first_row = first;
        lines
    }

    fn pane(&mut self, width: usize, height: usize) -> Vec<Line> {
        let Some(tile) = self.chosen() else { return Vec::new() };
        let tab = |name, is_shown| Line::of(if is_shown { BOLD.underline() } else { DIM }, name);
        let waiting = waiting(tile).filter(|_| !self.shows_diff);
        let tabs = tab(if waiting.is_some() { "waiting" } else { "log" }, !self.shows_diff);
        let title = Line::of(BOLD, tile.handle()).and(PLAIN, format!("  {}", tile.title));
        let mut rows = vec![spread(&title, tabs.and(PLAIN, "  ").then(tab("diff", self.shows_diff)), width)];
        let (room, wrapped) = (height.saturating_sub(1).max(2), |line| wrap::wrap(line, width));
        let (offered, waiting) = waiting.unzip();
        // A diff can be too long to wrap whole for each frame.
        let (scroll, is_cut) = if self.shows_diff {
            let scroll = self.scroll.min(self.lines().len().saturating_sub(room / 2));
            rows.extend(self.lines().iter().skip(scroll).flat_map(wrapped).take(room + 1));
            (scroll, rows.len() > room + 1)
        } else {
            let all: Vec<_> = waiting.as_deref().unwrap_or(self.lines()).iter().flat_map(wrapped).collect();
            let (hidden, is_log) = (all.len().saturating_sub(room), waiting.is_none());
            let scroll = self.scroll.min(hidden);
            rows.extend(all.into_iter().skip(if is_log { hidden - scroll } else { scroll }).take(room));
            (scroll, !is_log && scroll < hidden)
        };
        if is_cut {
            rows.truncate(room);
            rows.push(Line::of(YELLOW, "… pgdn shows more"));
        }
        (self.scroll, self.pane_height, self.offered) = (scroll, room, offered);
        rows
    }

    fn foot(&self, width: usize, height: usize) -> Frame {
        if let Some(Input { label, draft, purpose }) = &self.input {
            return match purpose {
                Purpose::Confirm(..) => {
                    vec![Line::of(YELLOW.bold(), label).then(keys(&[("y", "yes"), ("n", "no")]))].into()
                }
                _ => Frame::from(vec![Line::of(BOLD, label)]).above(field(
                    draft,
                    "esc cancels",
                    width,
                    (height / 4).max(1),
                )),
            };
        }
        let mut offers = match self.chosen() {
            None => vec![("c", "create")],
            Some(tile) if self.shows_diff && waiting(tile).is_some() => {
                vec![("tab", "see what it waits for")]
            }
            Some(Tile { approval: Some(request), .. }) => {
                let always = request.always.as_ref().map(|_| ("a", "always"));
                [
                    Some(("y", "allow")),
                    always,
                    Some(("n", "refuse")),
                    Some(("m", "say why")),
                    Some(("x", "stop")),
                ]
                .into_iter()
                .flatten()
                .collect()
            }
            Some(Tile { question: Some(asked), .. }) if asked.choices.is_empty() => vec![("m", "answer")],
            Some(Tile { question: Some(_), .. }) => vec![("1-9", "choose")],
            Some(Tile { in_node: false, .. }) => vec![("c", "create")],
            Some(Tile {
                state: State::Paused | State::Pausing | State::Stopped | State::Created, ..
            }) => {
                vec![("c", "create"), ("p", "resume"), ("l", "land"), ("enter", "attach")]
            }
            _ => vec![
                ("c", "create"),
                ("s", "send"),
                ("p", "pause"),
                ("x", "stop"),
                ("l", "land"),
                ("enter", "attach"),
            ],
        };
        offers.extend([("?", "keys"), ("q", "quit")]);
        let filter = (!self.filter.is_empty()).then(|| Line::of(YELLOW, format!("/{}", self.filter)));
        let note = self.message.clone().or(self.trouble.as_ref().map(complaint));
        let mut rows: Vec<_> =
            note.iter().flat_map(|note| wrap::wrap(note, width)).take((height / 6).max(1)).collect();
        rows.push(filter.unwrap_or_default().then(keys(&offers)));
        rows.into()
    }
}

fn keys(offers: &[(&str, &str)]) -> Line {
    offers.iter().fold(Line::default(), |line, (key, does)| {
        line.and(CYAN, format!("  {key}")).and(DIM, format!(" {does}"))
    })
}

fn columns(cells: [(Style, String); COLUMNS.len()], width: usize) -> Line {
    let shown = cells.into_iter().zip(COLUMNS).filter(|(_, (.., needs))| width >= *needs);
    shown.fold(Line::default(), |line, ((style, text), (_, room, is_figure, _))| {
        let text = if is_figure { format!("{text:>room$}") } else { text };
        line.then(pad(cut(&Line::of(style, text), room), room + 1 + usize::from(is_figure)))
    })
}

fn colour(state: State) -> Style {
    match state {
        State::Waiting => YELLOW.bold(),
        State::Working | State::Pausing | State::Stopping => CYAN,
        _ => DIM,
    }
}

fn doing(tile: &Tile) -> Line {
    let Some(outcome) = tile.outcome else {
        return Line::of(if tile.state == State::Waiting { YELLOW } else { PLAIN }, &tile.action);
    };
    let mark = match outcome {
        Outcome::Verified => '✓',
        Outcome::Failed => '✗',
        Outcome::Unverified => '?',
        Outcome::Unchanged | Outcome::Interrupted => '·',
    };
    Line::of(words::colour(outcome), format!("{mark} {}", outcome.name()))
        .and(DIM, format!(" {}", tile.action))
}

/// The id of what a session waits for, and all of it.
fn waiting(tile: &Tile) -> Option<(String, Vec<Line>)> {
    if let Some(request) = &tile.approval {
        let why = Line::of(YELLOW.bold(), format!("This needs approval, because {}.", request.reason));
        let always = request.always.iter().map(|what| Line::of(DIM, format!("Always would allow {what}.")));
        let action = Line::each(PLAIN, &request.action).into_iter().map(|line| line.indented(2));
        let diff = request.patch.as_deref().map(patch::numbered).unwrap_or_default();
        return Some((
            request.id.clone(),
            [why].into_iter().chain(always).chain(action).chain(diff).collect(),
        ));
    }
    let asked = tile.question.as_ref()?;
    let choice = |(number, choice)| Line::of(CYAN, format!("  {number} ")).and(PLAIN, choice).hanging(4);
    Some((
        asked.id.clone(),
        Line::each(YELLOW.bold(), &asked.text)
            .into_iter()
            .chain((1..).zip(&asked.choices).map(choice))
            .collect(),
    ))
}

fn machine(Load { machine, .. }: &Load) -> String {
    let used = |total: u64, free| format!("{}/{}", size(total.saturating_sub(free)), size(total));
    let memory = used(machine.memory.total, machine.memory.free);
    let mut text = format!("load {:.1}/{}  mem {memory}", machine.cpu.load, machine.cpu.cores);
    for gpu in machine.gpus.iter().filter(|gpu| gpu.busy_percent.is_some() || gpu.memory.is_some()) {
        text += "  gpu";
        text.extend(gpu.busy_percent.map(|busy| format!(" {busy}%")));
        text.extend(gpu.memory.map(|memory| format!(" {}", used(memory.total, memory.free))));
    }
    text
}

/// In five columns at most.
fn size(bytes: u64) -> String {
    match bytes.div_ceil(1 << 20) {
        mib @ ..1000 => format!("{mib}M"),
        mib @ ..10_000 => format!("{:.1}G", mib as f64 / 1024.0),
        mib => format!("{:.0}G", mib as f64 / 1024.0),
    }
}
