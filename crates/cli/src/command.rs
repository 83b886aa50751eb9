//! The command tree, derived from the table of operations, and parsing by it.

use std::ffi::OsString;

use clap::builder::FalseyValueParser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use clap_complete::Shell;
use tiller_core::spelling::nearest;
use tiller_ops::{Entry, Error, Limits, Manner, NOUNS, Reply, TABLE};
use tiller_tui::{Attach, Start};

use crate::help;

const USAGE: &str = "tiller [PROMPT]              work in the terminal, with any option of `run`
       tiller --continue            go on with this folder's latest session there
       tiller --resume [SESSION]    go on with another
       tiller [OPTIONS] <COMMAND>";

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    pub json: bool,
    /// Never ask a question
    #[arg(long, global = true, env = "TILLER_NO_INPUT", hide_env_values = true, value_parser = FalseyValueParser::new())]
    pub no_input: bool,
    /// Use a separate set of settings and sessions
    #[arg(long, global = true, env = "TILLER_PROFILE", hide_env_values = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Run on this machine of `tiller node list`; `all` reads from every one
    #[arg(long, global = true, env = "TILLER_NODE", hide_env_values = true, value_name = "NAME")]
    pub node: Option<String>,
    /// Log what Tiller does to stderr
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[arg(skip)]
    pub events: bool,
    #[arg(skip)]
    pub manner: Manner,
}

pub enum Chosen {
    Operation(&'static Entry, ArgMatches),
    /// An editor is the front end.
    Acp(Box<Limits>),
    /// There is no command, and so the terminal UI.
    Terminal(Box<Start>),
    Attach(Attach),
    Telegram(tiller_telegram::Start),
    /// The command is about the command line itself.
    Answered(Reply),
}

pub fn tree() -> Command {
    branch(None)
}

/// The tree, or if `first` is an operation or a noun, only its part, which is much quicker to build.
fn branch(first: Option<&str>) -> Command {
    let is_under = |entry: &Entry| entry.about.name.split(' ').next() == first;
    let is_whole = !TABLE.iter().any(is_under);
    let mut root = Command::new("tiller").version(env!("CARGO_PKG_VERSION")).disable_help_subcommand(true);
    for entry in TABLE.iter().filter(|entry| is_whole || is_under(entry)) {
        root = graft(root, entry.about.name, entry);
    }
    if root.find_subcommand("session").is_some() {
        let attach = Attach::augment_args(Command::new("attach"));
        let attach = help::with_example(attach, "tiller session attach login");
        root = root.mut_subcommand("session", |group| group.subcommand(attach));
    }
    if is_whole {
        let start = tiller_telegram::Start::augment_args(Command::new("start"));
        let start = help::with_example(start, "tiller telegram start --approval ask");
        let telegram = Command::new("telegram").about("Run and answer sessions from Telegram");
        root = root.subcommand(telegram.subcommand_required(true).subcommand(start));
    }
    let shell = Arg::new("shell").value_name("SHELL").required(true).value_parser(clap::value_parser!(Shell));
    let topic = Arg::new("command").value_name("COMMAND").num_args(0..).help("The command to explain");
    let own = [
        Limits::augment_args(Command::new("acp")).about("Serve an editor over the Agent Client Protocol"),
        Command::new("completion")
            .about("Print a completion script for a shell")
            .arg(shell.help("The shell")),
        Command::new("help")
            .about("Explain Tiller or one command; with --json, describe them all")
            .arg(topic),
    ];
    let own = own.into_iter().zip([
        "tiller acp --approval paranoid",
        "tiller completion bash > ~/.local/share/bash-completion/completions/tiller",
        "tiller help run",
    ]);
    root = root.subcommands(own.map(|(command, example)| help::with_example(command, example)));
    Options::augment_args(root).about(env!("CARGO_PKG_DESCRIPTION")).override_usage(USAGE)
}

/// Adds an operation to a group, under the words of its name that are `left`.
fn graft(mut group: Command, left: &'static str, entry: &Entry) -> Command {
    let Some((noun, rest)) = left.split_once(' ') else { return group.subcommand(leaf(left, entry)) };
    let path = entry.about.name.strip_suffix(rest).unwrap_or_default().trim_end();
    if let Some((_, about)) =
        NOUNS.iter().find(|(name, _)| *name == path && group.find_subcommand(noun).is_none())
    {
        group = group.subcommand(Command::new(noun).about(about));
    }
    group.mut_subcommand(noun, |inner| graft(inner, rest, entry))
}

fn leaf(name: &'static str, entry: &Entry) -> Command {
    let command = help::with_example((entry.describe)(Command::new(name)), entry.about.example);
    let events = Arg::new("events").long("events").action(ArgAction::SetTrue).help_heading(None::<&str>);
    if entry.about.streams {
        command.arg(events.help("Stream each event to stdout, as a line of JSON"))
    } else {
        command
    }
}

pub fn parse(words: &[OsString]) -> (Options, Result<Chosen, Error>) {
    // Even a command line that makes no sense is answered in the form that it asks for.
    let json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let mut parsed = branch(words.get(1).and_then(|word| word.to_str())).try_get_matches_from(words);
    let is_unknown = |error: &clap::Error| {
        matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument)
    };
    if parsed.as_ref().map_or_else(is_unknown, |all| all.subcommand().is_none()) {
        parsed = terminal(words).unwrap_or(parsed);
    }
    let parsed = parsed.and_then(|all| Ok((Options::from_arg_matches(&all)?, all)));
    match parsed {
        Ok((mut options, matches)) => {
            options.profile.take_if(|name| name.is_empty());
            options.node.take_if(|name| name.is_empty());
            let chosen = choose(matches);
            options.events = matches!(&chosen, Ok(Chosen::Operation(entry, given)) if entry.about.streams && given.get_flag("events"));
            if let Ok(Chosen::Operation(entry, _)) = &chosen {
                options.manner = entry.about.manner;
            }
            (options, chosen)
        }
        Err(error) if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) => {
            (Options { json, ..Options::default() }, Ok(Chosen::Answered(help::text(error.to_string()))))
        }
        Err(error) => (Options { json, ..Options::default() }, Err(usage(&error))),
    }
}

/// The words as a start of the terminal UI. `None` if they are more likely a mistyped command.
fn terminal(words: &[OsString]) -> Option<Result<ArgMatches, clap::Error>> {
    let is_marked = words.iter().any(|word| word == "--");
    let is_prompt = |prompt: &str| is_marked || prompt.contains(char::is_whitespace);
    match Options::augment_args(Start::augment_args(Command::new("tiller"))).try_get_matches_from(words) {
        Ok(given) => {
            given.get_one::<String>("prompt").is_none_or(|prompt| is_prompt(prompt)).then_some(Ok(given))
        }
        Err(error) => (error.kind() != ErrorKind::UnknownArgument
            || words.get(1).is_some_and(|first| first.to_string_lossy().contains(' ')))
        .then_some(Err(error)),
    }
}

fn choose(mut matches: ArgMatches) -> Result<Chosen, Error> {
    if matches.subcommand().is_none() {
        return Start::from_arg_matches(&matches)
            .map(|start| Chosen::Terminal(start.into()))
            .map_err(|error| usage(&error));
    }
    let mut path = Vec::new();
    while let Some((name, inner)) = matches.remove_subcommand() {
        path.push(name);
        matches = inner;
    }
    let name = path.join(" ");
    if let Some(entry) = TABLE.iter().find(|entry| entry.about.name == name) {
        return Ok(Chosen::Operation(entry, matches));
    }
    if let Some(first) = TABLE.iter().find(|entry| entry.about.name.starts_with(&format!("{name} "))) {
        return Ok(Chosen::Operation(
            first,
            leaf("", first).try_get_matches_from([""]).map_err(|error| usage(&error))?,
        ));
    }
    if name == "session attach" {
        return Attach::from_arg_matches(&matches).map(Chosen::Attach).map_err(|error| usage(&error));
    }
    if name == "telegram start" {
        return FromArgMatches::from_arg_matches(&matches)
            .map(Chosen::Telegram)
            .map_err(|error| usage(&error));
    }
    if name == "acp" {
        return Ok(Chosen::Acp(Limits::from_arg_matches(&matches).map_err(|error| usage(&error))?.into()));
    }
    let topic: Vec<_> = matches.try_get_many::<String>("command").into_iter().flatten().flatten().collect();
    match matches.try_get_one::<Shell>("shell") {
        Ok(Some(shell)) => Ok(help::completion(*shell)),
        _ => help::about(&topic),
    }
    .map(Chosen::Answered)
}

/// Clap's complaint as a message and a hint.
pub fn usage(error: &clap::Error) -> Error {
    let text = error.to_string();
    let mut paragraphs = text.split("\n\n");
    let message = paragraphs.next().unwrap_or_default().trim_start_matches("error: ").split_whitespace();
    let tip = match error.get(ContextKind::SuggestedSubcommand) {
        // The likeliest comes last.
        Some(ContextValue::Strings(names)) => names.last().map(|name| format!("did you mean `{name}`?")),
        _ => paragraphs.find_map(|text| Some(text.trim().lines().next()?.strip_prefix("tip: ")?.to_owned())),
    };
    let tip = tip.or_else(|| {
        let typed = error.get(ContextKind::InvalidSubcommand)?.to_string();
        let firsts = TABLE.iter().filter_map(|entry| entry.about.name.split(' ').next());
        let is_reordered =
            |name: &&str| name.len() == typed.len() && name.chars().all(|it| typed.contains(it));
        Some(format!("did you mean `{}`?", nearest(&typed, firsts).filter(is_reordered)?))
    });
    let general = match error.kind() {
        ErrorKind::UnknownArgument => "a prompt is one quoted argument; --help lists the options",
        ErrorKind::InvalidSubcommand => {
            "`tiller help` lists the commands; a prompt is one quoted argument, and a lone word needs `--`"
        }
        _ => "--help lists the options",
    };
    Error::usage(message.collect::<Vec<_>>().join(" ").replace("subcommand", "command"))
        .hint(tip.unwrap_or(general.into()))
}
