//! A Telegram bot through which one paired person runs sessions and answers them.
//!
//! Three loops share what is `kept`: `listen` takes updates to `commands`, `news` watches the sessions, and
//! `deliver` sends what both have written. Tasks run in the node, so none of the three waits for one.

mod api;
mod bot;
mod commands;
mod kept;
mod letter;
mod listen;
mod news;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiller_core::environment;
use tiller_ops::{Context, Error};

use crate::api::Api;
use crate::bot::Bot;
use crate::kept::Keeper;

const TOKEN: &str = "TILLER_TELEGRAM_TOKEN";

/// Run a Telegram bot until it is interrupted; its token is in TILLER_TELEGRAM_TOKEN, or piped in
#[derive(Args)]
pub struct Start {
    /// Where /run works [default: the current folder]
    #[arg(short, long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// When the sessions of /run ask
    #[arg(long, value_name = "LEVEL", value_parser = ["auto", "ask", "paranoid"])]
    approval: Option<String>,
    /// What does their work: tiller, claude-code, codex or acp:NAME
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
    /// The model that they ask
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// Forget the paired user, and show a new code
    #[arg(long)]
    pair: bool,
}

/// Returns only with an error, which an interrupt is too.
pub async fn serve(context: &Context, start: Start) -> Error {
    let work = async {
        let bot = open(context, start).await?;
        tokio::select! {
            failed = bot.listen() => failed,
            failed = bot.watch() => failed,
            failed = bot.deliver() => failed,
        }
    };
    let Err::<std::convert::Infallible, _>(error) = context.front.unless_stopped(work).await;
    error
}

async fn open(context: &Context, start: Start) -> Result<Bot, Error> {
    let Start { workspace, approval, executor, model, pair } = start;
    let folder = workspace.unwrap_or(".".into());
    let folder =
        folder.canonicalize().map_err(|error| Error::usage(format!("{}: {error}", folder.display())))?;
    let token = token(context).await?;
    let secrets = context.user_secrets()?;
    secrets.learn_dotenv(&format!("{TOKEN}={token}"));
    let api = Api::new(&context.user_settings()?.telegram.api_url, &token)?;
    let me = api.me().await?;
    let keeper = Keeper::open(&context.places.data, me.id)?;
    if pair {
        keeper.change(|kept| kept.pair_with(None))?;
    }
    let code = keeper.kept().user.is_none().then(listen::pairing_code).transpose()?;
    let name = me.username.unwrap_or_default();
    let greeting = match (&code, &keeper.kept().user) {
        (Some(code), _) => format!(
            "@{name} obeys nobody yet. To pair it with you, open https://t.me/{name}?start={code}\nor send it: /start {code}"
        ),
        (_, user) => {
            format!("@{name} is listening to user {}; --pair changes that.", user.unwrap_or_default())
        }
    };
    let terms = json!({"approval": approval, "executor": executor, "model": model});
    let bot = Bot {
        context: context.clone(),
        api,
        id: me.id,
        keeper,
        secrets,
        folder,
        terms,
        code: code.clone().into(),
    };
    bot.print(json!({"bot": name, "pairing_code": code, "user": bot.keeper.kept().user}), &greeting);
    Ok(bot)
}

async fn token(context: &Context) -> Result<String, Error> {
    let given = match (environment::text(TOKEN), context.piped) {
        (Some(token), _) => token,
        (None, Some(read)) => tokio::task::spawn_blocking(read).await.map_err(Error::failed)??,
        (None, None) => String::new(),
    };
    let token = given.trim_start_matches('\u{FEFF}').trim();
    let is_token = token.split_once(':').is_some_and(|(id, secret)| {
        id.parse::<u64>().is_ok() && secret.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
    });
    let fault = if token.is_empty() { "is missing" } else { "is not of the form 123456:ABC-DEF" };
    is_token.then(|| token.into()).ok_or_else(|| {
        Error::usage(format!("the bot's token {fault}"))
            .hint(format!("get one from @BotFather, and set {TOKEN} or pipe it in"))
    })
}
