//! `version`.

use clap::Args;
use serde::Serialize;

use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Print Tiller's version
#[derive(Args)]
pub struct Version {}

#[derive(Serialize)]
pub struct Release {
    version: &'static str,
}

impl Operation for Version {
    const ABOUT: About = About::reads("version", "tiller version").for_worker();
    type Output = Release;

    async fn run(self, _: &Context) -> Result<Release, Error> {
        Ok(Release { version: env!("CARGO_PKG_VERSION") })
    }
}

impl Output for Release {
    fn view(&self) -> View {
        View::Text(format!("tiller {}", self.version))
    }
}
