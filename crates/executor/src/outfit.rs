//! What a vendor's program is given besides its settings: an account or a gateway, and the session's tools.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::Variables;
use crate::known::{Dialect, Known};

/// The name under which the session's tools are served.
pub const SERVER: &str = "tiller";
const GATEWAY_KEY: &str = "CODEX_GATEWAY_KEY";

#[derive(Clone, Default)]
pub struct Outfit {
    /// `None` is the user's own login.
    pub account: Option<Account>,
    pub tools: Option<ToolServer>,
}

#[derive(Clone)]
pub struct Account {
    /// Stands in for the vendor's usual folder.
    pub folder: PathBuf,
    pub gateway: Option<Gateway>,
}

#[derive(Clone)]
pub struct Gateway {
    pub url: String,
    pub key: Option<String>,
}

/// An MCP server on stdio.
#[derive(Clone)]
pub struct ToolServer {
    pub program: PathBuf,
    pub arguments: &'static [&'static str],
    /// What it needs of the program's variables. They hold a credential, so no command line has their values.
    pub variables: Vec<(&'static str, String)>,
}

impl Account {
    /// Makes this the only login that the program finds.
    pub(crate) fn take_over(&self, known: &Known, model: Option<&str>, variables: &mut Variables) {
        let is_ambient =
            |name: &str| known.keys.iter().chain(&["CLAUDE_CODE_USE_"]).any(|it| name.starts_with(it));
        variables.retain(|name, _| !is_ambient(&name.to_string_lossy()));
        variables
            .extend(known.folders.iter().map(|folder| (folder.variable.into(), self.folder.clone().into())));
        let Some(Gateway { url, key }) = &self.gateway else { return };
        // Neither program starts without a key, although a local server asks for none.
        let key = key.as_deref().unwrap_or("none");
        let mut set = |name: &str, value: &str| variables.insert(name.into(), value.into());
        if let Dialect::Claude = known.dialect {
            set("ANTHROPIC_BASE_URL", url.trim_end_matches('/').trim_end_matches("/v1"));
            set("ANTHROPIC_AUTH_TOKEN", key);
            set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
            for (size, model) in ["HAIKU", "SONNET", "OPUS"].into_iter().zip(model.into_iter().cycle()) {
                set(&format!("ANTHROPIC_DEFAULT_{size}_MODEL"), model);
            }
        } else {
            set(GATEWAY_KEY, key);
        }
    }
}

impl Outfit {
    pub(crate) fn claude_arguments(&self) -> Option<String> {
        let ToolServer { program, arguments, .. } = self.tools.as_ref()?;
        let server = json!({"command": program.to_string_lossy(), "args": arguments});
        Some(format!("--mcp-config={}", json!({"mcpServers": {SERVER: server}})))
    }

    /// Each value is JSON that is also TOML.
    pub(crate) fn codex_arguments(&self) -> Vec<String> {
        let mut settings = Vec::new();
        if let Some(ToolServer { program, arguments, variables }) = &self.tools {
            let names: Vec<_> = variables.iter().map(|(name, _)| name).collect();
            let table = [
                ("command", json!(program.to_string_lossy())),
                ("args", json!(arguments)),
                ("env_vars", json!(names)),
            ];
            settings.extend(table.map(|(key, value)| format!("mcp_servers.{SERVER}.{key}={value}")));
        }
        if let Some(Gateway { url, .. }) = self.account.as_ref().and_then(|account| account.gateway.as_ref())
        {
            let table =
                [("name", "gateway"), ("base_url", url), ("env_key", GATEWAY_KEY), ("wire_api", "responses")];
            settings
                .extend(table.map(|(key, value)| format!("model_providers.gateway.{key}={}", json!(value))));
            settings.extend(["model_provider=\"gateway\"", "features.plugins=false"].map(String::from));
        }
        settings.into_iter().flat_map(|setting| ["--config".into(), setting]).collect()
    }

    pub(crate) fn acp_servers(&self) -> Vec<Value> {
        let server = |ToolServer { program, arguments, variables }: &ToolServer| {
            let env: Vec<_> =
                variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            json!({"name": SERVER, "command": program.to_string_lossy(), "args": arguments, "env": env})
        };
        self.tools.iter().map(server).collect()
    }
}
