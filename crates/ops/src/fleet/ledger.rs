//! Squaring prompts with the log. The log says which turns happened, so the same steps serve after a turn and
//! after a crash, and no prompt is lost or worked twice.

use serde_json::json;
use tiller_core::event::Event;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::outcome::TurnResult;
use tiller_store::{Member, Prompt, Store};
use tiller_workspace::worktree;

use crate::Error;

const MAX_SUBJECT: usize = 72;

/// A turn that has ended, and how many prompts steered it.
pub(super) fn ended_turn(
    store: &Store,
    session: &SessionId,
    turn: u32,
) -> Result<Option<(TurnResult, usize)>, Error> {
    let mut steers = 0;
    for event in store.events(session, Some(&["steered", "turn_ended"]))? {
        match event {
            Event::TurnEnded { result } if result.turn == turn => return Ok(Some((result, steers))),
            Event::TurnEnded { .. } => steers = 0,
            _ => steers += 1,
        }
    }
    Ok(None)
}

/// Ends the prompts that a turn took and read, and puts back the rest. `save` is given the turn's commit
/// message. If the turn never began, its prompt ends with `failure`, or goes back.
pub(super) fn square(
    store: &Store,
    session: &SessionId,
    failure: Option<Error>,
    save: impl FnOnce(&str) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut taken = store.unended_prompts(session)?;
    taken.retain(|prompt| prompt.turn.is_some());
    let Some(first @ &Prompt { turn: Some(turn), .. }) = taken.first() else { return Ok(()) };
    let ended = ended_turn(store, session, turn)?;
    let unsaved = ended.as_ref().and_then(|(result, _)| {
        let error = save(&commit_message(first.text.as_deref(), result)).err()?;
        let message = format!(
            "the turn ended {}, but could not be committed: {}",
            result.outcome.name(),
            error.message
        );
        Some(json!(
            Error::failed(message).hint("its files are in the worktree, and the next turn commits them too")
        ))
    });
    let unsaved = unsaved.map(|error| error.to_string());
    store.attempt(|| {
        // They are read again, since a command may have withdrawn one meanwhile.
        let taken = store.unended_prompts(session)?.into_iter().filter(|prompt| prompt.turn.is_some());
        for (place, prompt) in taken.enumerate() {
            match (&ended, &failure) {
                (Some((_, steers)), _) if place <= *steers => {
                    store.end_prompt(&prompt.id, unsaved.as_deref())?
                }
                _ if prompt.is_interrupted => end_without_turn(store, &prompt, &withdrawn())?,
                (None, Some(failure)) if place == 0 => end_without_turn(store, &prompt, failure)?,
                _ => drop(store.assign_prompt(&prompt.id, None)?),
            }
        }
        Ok(())
    })
}

/// Commits the session's files, if it has a worktree.
pub(crate) fn save(store: &Store, member: &Member, message: &str) -> Result<(), Error> {
    let Some(worktree) = &member.worktree else { return Ok(()) };
    let branch = worktree::save(worktree, message)?;
    Ok(if branch == worktree.branch { Ok(()) } else { store.set_branch(&member.id, &branch) }?)
}

/// What became of a prompt that has ended.
pub(super) fn ending(store: &Store, prompt: &Prompt) -> Result<Result<TurnResult, Error>, Error> {
    if let Some(error) = &prompt.error {
        return serde_json::from_str(error).map(Err).map_err(Error::failed);
    }
    let ended = ended_turn(store, &prompt.session, prompt.turn.unwrap_or_default())?;
    Ok(ended
        .map(|(result, _)| result)
        .ok_or_else(|| Error::failed(format!("turn {} is not in the log", prompt.id))))
}

/// Whether a prompt that has ended was neither worked nor withdrawn.
pub(super) fn could_not_begin(store: &Store, prompt: &Prompt) -> Result<bool, Error> {
    let has_failed = ending(store, prompt)?.is_err_and(|error| error.code != Code::Interrupted);
    Ok(has_failed && ended_turn(store, &prompt.session, prompt.turn.unwrap_or_default())?.is_none())
}

pub(super) fn end_without_turn(store: &Store, prompt: &Prompt, why: &Error) -> Result<(), Error> {
    Ok(store.end_prompt(&prompt.id, Some(&json!(why).to_string()))?)
}

pub(super) fn withdrawn() -> Error {
    Error::new(Code::Interrupted, "the prompt was withdrawn before its turn began")
}

/// The first line of a commit's message.
pub(crate) fn subject(prompt: Option<&str>) -> String {
    let line = prompt.and_then(|text| text.lines().next()).unwrap_or("Go on with the task");
    line[..line.floor_char_boundary(MAX_SUBJECT)].replace('\0', "")
}

pub(crate) fn commit_message(prompt: Option<&str>, result: &TurnResult) -> String {
    let subject = subject(prompt);
    let TurnResult { session, turn, outcome, reason, .. } = result;
    format!(
        "{subject}\n\n{reason}\n\nTiller-Outcome: {}\nTiller-Session: {session}\nTiller-Turn: {turn}",
        outcome.name()
    )
}
