//! Commands about the files: seeing changes, checking them, and taking them back.

use std::rc::Rc;

use tiller_agent::undo::{Restoration, Scope};
use tiller_core::event::{Direction, Event, Subject};
use tiller_core::fault::Code;
use tiller_core::opinion::Stance;
use tiller_core::report::CheckStatus;
use tiller_core::units::{count, some_of};
use tiller_ops::Error;
use tiller_show::text::plain;
use tiller_show::{DIM, GREEN, Line, PLAIN, YELLOW, patch, words};

use super::{Desk, one_line};
use crate::activity::Doing;
use crate::footer::Proof;
use crate::menu::Item;

pub async fn diff(desk: Rc<Desk>, _: String) -> Result<(), Error> {
    match patch::numbered(&desk.session.patch_since(1, false).await?) {
        lines if lines.is_empty() => desk.ui.tell("This session has no change in effect."),
        lines => desk.ui.say(lines),
    }
    Ok(())
}

pub async fn test(desk: Rc<Desk>, command: String) -> Result<(), Error> {
    let given = Some(command).filter(|command| !command.is_empty());
    let report = desk.session.test(given.clone().or(desk.order.check.clone())).await?;
    let (passed, mut view) = (report.status == CheckStatus::Passed, desk.ui.view());
    view.transcript.fold_output();
    if !passed {
        view.transcript
            .add(Line::each(DIM, &plain(&report.excerpt)).into_iter().map(|line| line.indented(2)));
    }
    view.transcript.add(words::checked(Subject::Work, &report));
    if given.is_none() {
        view.footer.prove(Proof::Tested(passed));
    }
    Ok(())
}

pub async fn review(desk: Rc<Desk>, what: String) -> Result<(), Error> {
    desk.ui.view().transcript.begin(Doing::Reading);
    let (verdict, remarks) = desk.session.review(&what).await?;
    let style = if verdict == Stance::Approved { GREEN } else { YELLOW };
    let heading = Line::of(style.bold(), format!("review: {verdict}"));
    desk.ui.say(
        [heading].into_iter().chain(Line::each(PLAIN, &plain(&remarks)).into_iter().map(|it| it.indented(2))),
    );
    if verdict == Stance::ChangesRequested {
        // The model hears of them only if the person sends this.
        desk.ui.view().hand_back(vec![format!("A reviewer requests these changes:\n{remarks}")]);
    }
    Ok(())
}

pub async fn undo(desk: Rc<Desk>, _: String) -> Result<(), Error> {
    desk.ui.say(restored("Undid", &desk.session.restore(Direction::Undo).await?));
    Ok(())
}

pub async fn redo(desk: Rc<Desk>, _: String) -> Result<(), Error> {
    desk.ui.say(restored("Redid", &desk.session.restore(Direction::Redo).await?));
    Ok(())
}

fn restored(did: &str, Restoration { turn, restored, kept, uncaptured, .. }: &Restoration) -> Vec<Line> {
    let files = if restored.is_empty() { "no file".into() } else { some_of(restored) };
    let left = [("kept as they are", kept), ("no copy", uncaptured)]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty());
    let left = left.map(|(why, paths)| Line::of(YELLOW, format!("  {why}: {}", some_of(paths))));
    [Line::of(PLAIN, format!("{did} turn {turn}: {files}"))].into_iter().chain(left).collect()
}

pub async fn rewind(desk: Rc<Desk>, _: String) -> Result<(), Error> {
    let (history, ledger) = (desk.session.history()?, desk.session.ledger()?);
    let prompt = |(turn, event)| match event {
        Event::TurnStarted { prompt, .. } if turn > 0 => Some((turn, prompt)),
        _ => None,
    };
    let turns: Vec<_> = history.into_iter().rev().filter_map(prompt).collect();
    if turns.is_empty() {
        return Err(Error::new(Code::UnknownId, "there is nothing to rewind"));
    }
    let item = |(turn, prompt): &(u32, String)| {
        let changed = ledger.turns().get(*turn as usize - 1).map(|turn| some_of(turn.changed_files()));
        Item::new(one_line(prompt), changed.filter(|paths| !paths.is_empty()).unwrap_or("no change".into()))
    };
    let Some(at) =
        desk.ui.pick("Rewind to before which prompt?", turns.iter().map(item).collect(), Vec::new()).await
    else {
        return Ok(());
    };
    let (turn, prompt) = turns[at].clone();

    let files = patch::numbered(&desk.session.patch_since(turn, true).await?);
    let words = vec![
        Line::of(DIM, format!("The model forgets {}, from: ", count(at + 1, "prompt")))
            .and(PLAIN, one_line(&prompt)),
    ];
    let mut choices = vec![(
        Scope::Conversation,
        Item::new("The conversation", "the files stay as they are"),
        words.clone(),
    )];
    if !files.is_empty() {
        choices.insert(
            0,
            (
                Scope::Both,
                Item::new("Both", "the files and the conversation"),
                [words, files.clone()].concat(),
            ),
        );
        choices.push((Scope::Files, Item::new("The files", "the conversation goes on"), files));
    }
    let (scopes, items, previews): (Vec<_>, _, _) = choices.into_iter().collect();
    let Some(scope) = desk.ui.pick("What goes back?", items, previews).await.map(|at| scopes[at]) else {
        return Ok(());
    };

    let undone = desk.session.rewind(turn, scope).await?;
    if !undone.is_empty() {
        desk.ui.say(undone.iter().flat_map(|restoration| restored("Undid", restoration)));
    }
    if scope != Scope::Files {
        desk.ui.say([Line::of(PLAIN, format!("Rewound {}, to before: ", count(at + 1, "prompt")))
            .and(DIM, one_line(&prompt))]);
        desk.ui.view().hand_back(vec![prompt]);
        desk.is_cold.set(true);
    }
    Ok(())
}
