//! The command line: it parses, calls an operation, and shows what comes back.

mod command;
mod help;
mod progress;
mod question;
mod reply;
mod route;
mod screen;

use std::io::{IsTerminal, Read};
use std::rc::Rc;

use clap::ArgMatches;
use clap::parser::ValueSource;
use futures_util::FutureExt;
use tiller_agent::Front;
use tiller_core::fault::Code;
use tiller_core::units::Size;
use tiller_ops::remote::errand::Errand;
use tiller_ops::{Context, Entry, Error, Manner, Places, Reply};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::command::{Chosen, Options};
use crate::progress::Progress;

const MAX_PIPED: Size = Size::mib(4);

fn main() {
    tiller_sandbox::enter_if_runner();
    tiller_host::enter_if_keeper();
    let started = std::time::Instant::now();
    let words: Vec<_> = std::env::args_os().collect();
    let (options, chosen) = match Errand::received(&words) {
        None => command::parse(&words),
        Some(errand) => route::on_errand(errand),
    };
    if options.verbose {
        start_logs(options.json);
    }
    if options.manner == Manner::Unfailing {
        std::panic::set_hook(Box::new(|panic| {
            screen::err(&format!("error: {panic}\n"));
            std::process::exit(0)
        }));
    }
    let reply = chosen.and_then(|chosen| {
        route::elsewhere(&words, &chosen, &options).unwrap_or_else(|| here(chosen, &options))
    });
    let exit = reply::print(reply, &options, started.elapsed());
    std::process::exit(if options.manner == Manner::Unfailing { 0 } else { exit.into() });
}

fn here(chosen: Chosen, options: &Options) -> Result<Reply, Error> {
    match chosen {
        Chosen::Answered(reply) => Ok(reply),
        Chosen::Terminal(start) if start.is_bare() && !is_attended(options) => help::about(&[]),
        Chosen::Operation(entry, given) if is_live_top(entry, &given, options) => {
            let all_nodes = options.node.as_deref() == Some(tiller_ops::remote::ALL);
            terminal(options, async |places, signalled| tiller_tui::top(places, all_nodes, signalled).await)
        }
        Chosen::Operation(entry, arguments) => call(entry, &arguments, options),
        _ if tiller_ops::is_in_session() => {
            Err(tiller_ops::denied("this is for the user, not for a session"))
        }
        Chosen::Terminal(start) => {
            terminal(options, async |places, signalled| tiller_tui::run(places, *start, signalled).await)
        }
        Chosen::Attach(which) => {
            terminal(options, async |places, signalled| tiller_tui::attach(places, which, signalled).await)
        }
        Chosen::Telegram(start) => {
            with_context(options, async |context| Err(tiller_telegram::serve(&context, start).await))
        }
        Chosen::Acp(limits) => in_runtime(options, async |stopper| {
            tiller_acp::serve(Places::find(options.profile.as_deref())?, limits.flags(), stopper.subscribe())
                .await;
            // Stdout is the protocol's to the end.
            std::process::exit(0)
        }),
    }
}

fn is_attended(options: &Options) -> bool {
    !options.json
        && !options.no_input
        && std::io::stdin().is_terminal()
        && tiller_show::is_capable(&std::io::stdout())
}

/// Whether the user calls `top` at a terminal, and asks for no particular page of its list.
fn is_live_top(entry: &Entry, arguments: &ArgMatches, options: &Options) -> bool {
    let is_given = |name| arguments.value_source(name) == Some(ValueSource::CommandLine);
    entry.about.name == "top"
        && is_attended(options)
        && !is_given("limit")
        && !is_given("from")
        && !tiller_ops::is_in_session()
}

/// Runs the terminal UI, which returns its exit code.
fn terminal(
    options: &Options,
    ui: impl AsyncFnOnce(Places, watch::Receiver<bool>) -> Result<u8, Error>,
) -> Result<Reply, Error> {
    if !is_attended(options) {
        return Err(Error::usage("this needs a person at a terminal")
            .hint("`tiller run TASK`, `tiller resume` and `tiller session logs` work without one"));
    }
    in_runtime(options, async |signalled| {
        let exit = ui(Places::find(options.profile.as_deref())?, signalled.subscribe()).await?;
        Ok(Reply { exit, ..help::text(String::new()) })
    })
}

fn call(entry: &Entry, arguments: &ArgMatches, options: &Options) -> Result<Reply, Error> {
    with_context(options, async |context| {
        // The MCP server keeps its own stdio, and makes each of its calls as the session.
        if tiller_ops::is_in_session() && entry.about.name != "mcp serve" {
            return tiller_ops::call_as_session(entry, arguments, &context).await;
        }
        (entry.call)(arguments, &context).await
    })
}

/// Runs `work` with this process's stdio as its front end.
fn with_context(
    options: &Options,
    work: impl AsyncFnOnce(Context) -> Result<Reply, Error>,
) -> Result<Reply, Error> {
    in_runtime(options, async |stopper| {
        let stop = stopper.subscribe();
        let progress = Rc::new(Progress::new(options, stopper));
        let line = progress.clone();
        let ask = move |question| {
            line.lines([]);
            question::ask(question, line.last_reply.take()).boxed_local()
        };
        let can_ask = !options.no_input && question::has_terminal();
        let front = Front {
            show: Rc::new(move |update| progress.show(update)),
            ask: can_ask.then(|| Rc::new(ask) as _),
            stop,
        };
        let piped = (!std::io::stdin().is_terminal()).then_some(read_piped as _);
        let json = options.json;
        let print = Some(Rc::new(move |item: &_, text: &str| reply::print_item(item, text, json)) as _);
        let context = Context::new(Places::find(options.profile.as_deref())?, front);
        work(Context { piped, print, ..context }).await
    })
}

/// Runs `work`, which is given the switch that a signal turns on.
fn in_runtime(
    options: &Options,
    work: impl AsyncFnOnce(watch::Sender<bool>) -> Result<Reply, Error>,
) -> Result<Reply, Error> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::failed)?;
    let reply = runtime.block_on(async {
        let stopper = watch::Sender::new(false);
        if options.manner != Manner::Wrapping {
            stop_on_signals(&stopper).map_err(Error::failed)?;
        }
        work(stopper).await
    });
    // A thread may still be waiting for a key that will never come.
    runtime.shutdown_background();
    reply
}

/// The first signal asks the work to stop in good order. A second Ctrl-C does not wait for that.
fn stop_on_signals(stopper: &watch::Sender<bool>) -> std::io::Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, stopper) = (signal(kind)?, stopper.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if stopper.send_replace(true) && kind == SignalKind::interrupt() {
                    std::process::exit(Code::Interrupted.exit().into());
                }
            }
        });
    }
    Ok(())
}

fn read_piped() -> Result<String, Error> {
    let mut bytes = Vec::new();
    let unreadable = |why: &dyn std::fmt::Display| Error::usage(format!("cannot read stdin: {why}"));
    std::io::stdin().take(MAX_PIPED.0 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if Size(bytes.len() as u64) > MAX_PIPED {
        return Err(
            unreadable(&format_args!("it is over {MAX_PIPED}")).hint("put it in a file, and name the file")
        );
    }
    String::from_utf8(bytes).map_err(|error| unreadable(&error))
}

fn start_logs(json: bool) {
    use tracing_subscriber::prelude::*;
    let own = tracing_subscriber::filter::Targets::new().with_target("tiller", tracing::Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().with_writer(|| screen::Log);
    let lines = if json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines).with(own).init();
}
