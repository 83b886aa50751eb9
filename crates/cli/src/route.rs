//! `--node`: sending a command line to another machine's Tiller, or to all of them.

use std::ffi::OsString;

use tiller_core::id::SessionId;
use tiller_ops::remote::errand::Errand;
use tiller_ops::remote::{self, ALL, LOCAL, Order, Site};
use tiller_ops::{Entry, Error, Manner, Reply};

use crate::command::{Chosen, Options, parse};
use crate::{help, is_attended, is_live_top, with_context};

/// They are about this machine, whatever `TILLER_NODE` says.
const ALWAYS_HERE: [&str; 3] = ["node install", "node list", "node remove"];
/// Those that take a value.
const GLOBAL_OPTIONS: [&str; 2] = ["--node", "--profile"];

/// `None` if the command is to run here.
pub fn elsewhere(words: &[OsString], chosen: &Chosen, options: &Options) -> Option<Result<Reply, Error>> {
    let node = options.node.as_deref().filter(|node| *node != LOCAL)?;
    let (entry, given) = match chosen {
        Chosen::Answered(_) => return None,
        Chosen::Operation(entry, given) if node == ALL && is_live_top(entry, given, options) => return None,
        Chosen::Operation(entry, given) => (Some(*entry), Some(given)),
        _ => (None, None),
    };
    if entry.is_some_and(|it| it.about.manner == Manner::Unfailing || ALWAYS_HERE.contains(&it.about.name)) {
        return None;
    }
    if tiller_ops::is_in_session() {
        // A session inherits the variable from whoever created it, and has only its own node.
        let is_typed = words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--node"));
        return is_typed.then(|| Err(tiller_ops::denied("other nodes are for the user, not for a session")));
    }
    Some(with_context(options, async |context| match (node, entry.zip(given)) {
        (ALL, Some((entry, given))) => remote::everywhere(&context, entry, given).await,
        (ALL, None) => Err(Error::usage("this works on one node at a time").hint("name one with --node")),
        (_, Some((entry, given))) if entry.about.name == "dashboard" => {
            tiller_ops::dashboard_of(&context, &Site::named(&context, node)?, given).await?;
            std::process::exit(0)
        }
        _ => {
            // Only a command that changes something has the flag.
            let id = given.and_then(|given| given.try_get_one::<String>("command_id").ok()?);
            let (mut words, mut id) = (words.to_vec(), id.cloned());
            if let Some(at) =
                entry.filter(|it| it.about.mutates && id.is_none()).and_then(|it| after_name(&words, it))
            {
                // If the link drops, only its receipt can say what became of it.
                let made = id.insert(format!("{}{}", SessionId::random(), SessionId::random()));
                words.insert(at, format!("--command-id={made}").into());
            }
            words[0] = "tiller".into();
            let order = Order { words, id, is_attended: is_attended(options), no_input: options.no_input };
            let exit = Site::named(&context, node)?.run(&context, order).await?;
            // That Tiller has printed all there is to say.
            std::process::exit(exit.into())
        }
    }))
}

/// The other machine's side: the command line that it was sent. An inquiry is answered at once.
pub fn on_errand(errand: Result<Errand, Error>) -> (Options, Result<Chosen, Error>) {
    match errand {
        Ok(Errand { inquiry: Some(inquiry), .. }) => {
            let options = Options { no_input: true, ..Options::default() };
            let serve = async |context| inquiry.serve(&context).await.map(|()| help::text(String::new()));
            let served = with_context(&options, serve);
            (options, served.map(Chosen::Answered))
        }
        Ok(Errand { words, .. }) => {
            let (options, chosen) = parse(&words);
            // These were for the machine that sent it.
            (Options { node: None, profile: None, ..options }, chosen)
        }
        Err(error) => (Options::default(), Err(error)),
    }
}

/// The place just after the command's name. `None` where a noun stands for its first verb.
fn after_name(words: &[OsString], entry: &Entry) -> Option<usize> {
    let is_name = |at: &usize| {
        !words[*at].as_encoded_bytes().starts_with(b"-")
            && !GLOBAL_OPTIONS.iter().any(|it| words[at - 1] == *it)
    };
    (1..words.len()).filter(is_name).nth(entry.about.name.split(' ').count() - 1).map(|at| at + 1)
}
