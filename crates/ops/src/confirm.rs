//! Preview, then confirm: for a change that is too weighty to make by a slip.
//!
//! An operation words its plan from the present state, and [`Confirmation::obtain`] gets consent to those words.
//! Just before acting, in the transaction if there is one, it words the plan again for [`Consent::covers`].

use clap::Args;
use serde::Serialize;
use tiller_agent::{Answer, Question};
use tiller_core::fault::Code;
use tiller_core::id::Digest;
use tiller_core::units::Span;
use tiller_store::database::now;

use crate::operation::Output;
use crate::{Context, Error, View, access};

const LIFETIME: Span = Span::seconds(30);
const TOKEN_START: &str = "preview_";

#[derive(Args, Default)]
#[command(next_help_heading = "Without a terminal")]
pub(crate) struct Confirmation {
    /// Print a preview, and change nothing
    #[arg(long, conflicts_with_all = ["confirm_stdin", "confirm"])]
    dry_run: bool,
    /// Carry out the preview that is piped in, which is good once and for 30 seconds
    #[arg(long, conflicts_with = "confirm")]
    confirm_stdin: bool,
    /// The same, given the preview's token
    #[arg(long, value_name = "TOKEN")]
    confirm: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Preview {
    preview: String,
    token: String,
    expires: i64,
}

/// The user has agreed to the plan that has this hash.
#[must_use]
pub(crate) struct Consent(String);

/// The output of an operation that is confirmed.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Previewed<T> {
    Preview(Preview),
    Done(T),
}

impl Confirmation {
    /// The inner error is a dry run's preview, which is then the operation's whole output.
    pub async fn obtain<T>(
        &self,
        context: &Context,
        plan: &str,
    ) -> Result<Result<Consent, Previewed<T>>, Error> {
        if self.dry_run {
            let token = format!("{TOKEN_START}{:.32}", access::secret()?);
            let expires = now() + LIFETIME.0.as_millis() as i64;
            context.store()?.file_preview(&token, &hash(plan), expires)?;
            return Ok(Err(Previewed::Preview(Preview { preview: plan.into(), token, expires })));
        }
        if self.confirm_stdin || self.confirm.is_some() {
            let unpiped = |error: Error| error.hint("pipe in the same command with --dry-run");
            let consent =
                redeem(context, &context.text(self.confirm.clone(), "preview").await.map_err(unpiped)?)?;
            return consent.covers(plan).map(|()| Ok(consent));
        }
        let ask = async { Ok::<_, Error>(context.front.ask(Question::Confirm(plan.into())).await) };
        match context.front.unless_stopped(ask).await? {
            Some(Answer::Yes) => Ok(Ok(Consent(hash(plan)))),
            Some(_) => Err(Error::new(Code::NotPermitted, "nothing was changed")),
            None => Err(Error::usage(format!(
                "this needs confirming, and there is no terminal:\n{}",
                plan.trim_end()
            ))
            .hint("run it with --dry-run, and pipe that into the same command with --confirm-stdin")),
        }
    }
}

/// `preview` is a dry run's output, as text or as JSON.
fn redeem(context: &Context, preview: &str) -> Result<Consent, Error> {
    let mut words = preview.rsplit(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let token = words.find(|word| word.starts_with(TOKEN_START));
    let token = token.ok_or_else(|| Error::usage("that is no preview").hint("--dry-run prints one"))?;
    context
        .store()?
        .take_preview(token)?
        .map(Consent)
        .ok_or_else(|| again(format!("the preview has been used, or is more than {LIFETIME} old")))
}

impl Consent {
    /// Fails unless this is still the plan that was shown.
    pub fn covers(&self, plan: &str) -> Result<(), Error> {
        match self.0 == hash(plan) {
            true => Ok(()),
            false => Err(again(format!("the preview showed something else than this:\n{}", plan.trim_end()))),
        }
    }
}

fn again(why: String) -> Error {
    Error::new(Code::RetryLater, why).hint("nothing was changed; preview it again")
}

fn hash(plan: &str) -> String {
    Digest::of(plan.as_bytes()).to_string()
}

impl<T: Output> Output for Previewed<T> {
    fn view(&self) -> View {
        match self {
            Self::Done(done) => done.view(),
            Self::Preview(Preview { preview, token, .. }) => View::Text(format!(
                "{}\n\nNothing has changed. For {LIFETIME}, --confirm-stdin takes this preview: {token}",
                preview.trim_end()
            )),
        }
    }

    fn exit(&self) -> u8 {
        if let Self::Done(done) = self { done.exit() } else { 0 }
    }
}
