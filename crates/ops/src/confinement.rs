//! The flags that loosen the sandbox, for every operation that runs commands.

use clap::Args;
use tiller_core::settings::{Grant, Layer};

#[derive(Args, Clone, Default)]
pub(crate) struct Confinement {
    /// Let commands reach `registries`, a `port:N` on this machine, or `all`; may be repeated
    #[arg(long, value_name = "GRANT", value_delimiter = ',')]
    network: Vec<Grant>,
    /// With `off`, commands can do whatever you can
    #[arg(long, value_name = "SWITCH", value_parser = ["on", "off"])]
    sandbox: Option<String>,
}

impl Confinement {
    /// The start of the layer that a command's flags make.
    pub fn flags(self) -> Layer {
        Layer::named("the command line")
            .with("sandbox.network", Some(self.network))
            .with("sandbox.enabled", self.sandbox.map(|switch| switch == "on"))
    }
}
