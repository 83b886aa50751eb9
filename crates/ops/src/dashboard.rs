//! `dashboard`: a link that signs a browser in to the node's pages.

use std::process::{Command, Stdio};

use clap::Args;
use serde::Serialize;
use tiller_core::environment;
use tiller_node::Node;
use tiller_observe::Depth;
use tiller_web::Passes;

use crate::operation::{Operation, Output};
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

#[derive(Serialize)]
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
        if let Some(browser) = browser().filter(|_| !self.no_open && context.front.ask.is_some()) {
            let mut open = Command::new(&browser);
            // It gets a link of its own, so the one that is printed stays good.
            open.arg(link()?).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            open.spawn()
                .err()
                .into_iter()
                .for_each(|error| context.notice(&format!("cannot run {browser}: {error}")));
        }
        Ok(Invitation { link: link()?, url })
    }
}

fn browser() -> Option<String> {
    let has_display = || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| environment::text(name).is_some());
    let usual = || if cfg!(target_os = "macos") { Some("open") } else { has_display().then_some("xdg-open") };
    environment::text("BROWSER").or_else(|| usual().map(String::from))
}

impl Output for Invitation {
    fn view(&self) -> View {
        View::Text(format!(
            "{}\nThe link signs one browser in. After that, the dashboard is at {}",
            self.link, self.url
        ))
    }
}
