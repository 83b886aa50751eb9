//! `dashboard`: a link that signs a browser in to the node's pages.

use std::process::{Command, Stdio};

use clap::{ArgMatches, Args, FromArgMatches};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tiller_core::environment;
use tiller_node::Node;
use tiller_observe::Depth;
use tiller_web::Passes;

use crate::api::Request;
use crate::operation::{Operation, Output};
use crate::remote::Site;
use crate::{About, Context, Error, View, fleet};

/// Print a link to the dashboard, and at a terminal open it
#[derive(Args)]
pub struct Dashboard {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// First sign every browser out
    #[arg(long)]
    sign_out: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Invitation {
    /// It signs one browser in, within ten minutes.
    link: String,
    /// Where the dashboard is from then on.
    url: String,
}

impl Operation for Dashboard {
    const ABOUT: About = About::reads("dashboard", "tiller dashboard");
    type Output = Invitation;

    async fn run(self, context: &Context) -> Result<Invitation, Error> {
        let passes = Passes::of(&context.places.data);
        let unusable = |error| Error::failed(format!("cannot keep the dashboard's passes: {error}"));
        self.sign_out.then(|| passes.revoke_all()).transpose().map_err(unusable)?;
        // Usage is quick to read, and with it the first chart is not empty. The node reads the rest.
        context.import(Depth::Usage).await?;
        fleet::ensure_node(context).await?;
        let url = Node::of(&context.places.data).url()?;
        let link = || passes.invite().map(|path| format!("{url}{path}")).map_err(unusable);
        if let Some(browser) = self.browser(context) {
            open(context, &browser, &link()?);
        }
        Ok(Invitation { link: link()?, url })
    }
}

impl Dashboard {
    /// `None` if none is to be opened.
    fn browser(&self, context: &Context) -> Option<String> {
        let has_display =
            || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| environment::text(name).is_some());
        let usual =
            || if cfg!(target_os = "macos") { Some("open") } else { has_display().then_some("xdg-open") };
        let is_wanted = !self.no_open && context.front.ask.is_some();
        is_wanted.then(|| environment::text("BROWSER").or_else(|| usual().map(String::from)))?
    }
}

/// It is to get a link of its own, so that the one that is printed stays good.
fn open(context: &Context, browser: &str, link: &str) {
    let mut open = Command::new(browser);
    // Otherwise it is hung up on when the terminal closes, which may be at once.
    std::os::unix::process::CommandExt::process_group(&mut open, 0);
    if let Err(error) =
        open.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        context.notice(&format!("cannot run {browser}: {error}"));
    }
}

/// Another node's dashboard, through a tunnel that lasts until the work is to stop.
pub async fn dashboard_of(context: &Context, site: &Site, given: &ArgMatches) -> Result<(), Error> {
    let wish = Dashboard::from_arg_matches(given).map_err(Error::usage)?;
    let invite = async |sign_out: bool| {
        let request = Request::of_user("dashboard", json!({"no_open": true, "sign_out": sign_out}));
        serde_json::from_value::<Invitation>(site.call(context, request).await?.json).map_err(Error::failed)
    };
    let (printed, browser) = (invite(wish.sign_out).await?, wish.browser(context));
    let opened = if browser.is_some() { Some(invite(false).await?) } else { None };
    let port = printed.url.rsplit(':').next().unwrap_or_default().parse().map_err(Error::failed)?;
    let show = |near: u16| {
        // Only the path is the other node's to choose.
        let here = |Invitation { link, url: theirs }| {
            let (url, path) = (format!("http://127.0.0.1:{near}"), link.trim_start_matches(&theirs));
            Invitation { link: format!("{url}/{}", path.trim_start_matches('/')), url }
        };
        browser.zip(opened).into_iter().for_each(|(browser, it)| open(context, &browser, &here(it).link));
        let printed = here(printed);
        if let (Some(print), View::Text(text)) = (&context.print, printed.view()) {
            print(&json!({"ok": true, "result": printed}), &text);
        }
        context.notice(&format!("it is node {}'s, and is there until Ctrl-C", site.name));
    };
    site.tunnel(context, port, show).await
}

impl Output for Invitation {
    fn view(&self) -> View {
        View::Text(format!(
            "{}\nThe link signs one browser in. After that, the dashboard is at {}",
            self.link, self.url
        ))
    }
}
