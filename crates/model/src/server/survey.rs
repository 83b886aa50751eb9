//! What a server says about itself: its models, their windows, and its slots.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tiller_core::settings::Wire;

use super::{Server, connections};
use crate::ModelError;
use crate::wire::items;

/// Where `/v1/models` gives the served window. The size that a model was trained for is left unread.
const WINDOW_FIELDS: [&str; 6] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
];

/// The window that Ollama loads a model with when nobody chose one. It is too small for an agent.
const OLLAMA_DEFAULT_WINDOW: u64 = 4096;
/// The window that Ollama is asked for instead.
pub const OLLAMA_WINDOW: u64 = 32_768;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Listing {
    pub url: String,
    pub software: Option<Software>,
    /// How many requests it works on at once.
    pub slots: Option<u64>,
    pub models: Vec<ModelInfo>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Software {
    LlamaCpp,
    Ollama,
    LmStudio,
    Vllm,
    Sglang,
}

/// `None` means that the server does not say.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ModelInfo {
    pub name: String,
    pub window: Option<u64>,
    pub loaded: Option<bool>,
    /// Whether its chat template has a place for tools.
    pub tools: Option<bool>,
    /// The server passes its prompts on to another machine.
    pub remote: bool,
}

impl Listing {
    pub fn model(&self, name: &str) -> Option<&ModelInfo> {
        self.models
            .iter()
            .find(|model| model.name == name || model.name.strip_suffix(":latest") == Some(name))
    }

    /// The model that a client with this `model.name` asks.
    pub fn chosen(&self, name: Option<&str>) -> Option<&ModelInfo> {
        name.map_or_else(|| self.pick(), |name| self.answering(name))
    }

    /// The model that answers to `name`. llama-server with one model answers to any.
    pub(crate) fn answering(&self, name: &str) -> Option<&ModelInfo> {
        match (self.software, &self.models[..]) {
            (Some(Software::LlamaCpp), [only]) => Some(only),
            _ => self.model(name),
        }
    }

    /// The model to use when none is named: a local chat model, loaded and made for code if there is one.
    pub fn pick(&self) -> Option<&ModelInfo> {
        let called = |model: &ModelInfo, words: &[&str]| {
            words.iter().any(|word| model.name.to_lowercase().contains(word))
        };
        (self.models.iter())
            .filter(|model| {
                !model.remote && !called(model, &["embed", "rerank", "minilm", "bge-", "whisper"])
            })
            .min_by_key(|model| (model.loaded != Some(true), !called(model, &["code", "devstral"])))
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.models.iter().map(|model| model.name.clone()).collect()
    }

    fn models_named<'a>(&'a mut self, name: &'a Value) -> impl Iterator<Item = &'a mut ModelInfo> {
        self.models.iter_mut().filter(move |model| *name == model.name)
    }
}

impl Server {
    pub async fn survey(&self, patience: Duration) -> Result<Listing, ModelError> {
        let mut url = self.address.under("/models");
        let mut page = self.page(url.clone(), None, patience).await.map_err(|s| s.error)?;
        // Anthropic lists twenty unless it is asked for more, and a thousand at most.
        if page["has_more"] == true {
            url.query_pairs_mut().append_pair("limit", "1000");
            page = self.page(url, None, patience).await.unwrap_or(page);
        }
        // Ollama with no models gives `"data": null`, and some providers give a bare list.
        let Some(entries) = page.get("data").or(page.is_array().then_some(&page)) else {
            let cause = "it lists no models".into();
            return Err(ModelError::WrongUrl { url: self.address.to_string(), cause });
        };
        let software = match entries[0]["owned_by"].as_str() {
            Some("llamacpp") => Some(Software::LlamaCpp),
            Some("vllm") => Some(Software::Vllm),
            Some("sglang") => Some(Software::Sglang),
            _ => None,
        };
        let describe = |entry: &Value| {
            Some(ModelInfo {
                name: self.quote(entry["id"].as_str()?),
                window: WINDOW_FIELDS.iter().find_map(|field| positive(entry.pointer(field)?)),
                loaded: entry["status"]["value"].as_str().map(|status| status == "loaded"),
                ..ModelInfo::default()
            })
        };
        let models = items(entries).filter_map(describe).collect();
        let mut listing = Listing { url: self.address.to_string(), software, slots: None, models };
        let told_all =
            software != Some(Software::LlamaCpp) && listing.models.iter().any(|m| m.window.is_some());
        if !told_all && !connections::is_hosted(&self.address) {
            let native = |path| self.native_page(path, None, patience);
            let (props, running, tags, studio) = tokio::join!(
                native("/props"),
                native("/api/ps"),
                native("/api/tags"),
                native("/api/v1/models")
            );
            read_llama(&mut listing, &props);
            read_ollama(&mut listing, &running, &tags);
            read_lm_studio(&mut listing, &studio);
        }
        Ok(listing)
    }

    /// Ollama serves whatever window it is asked for, so this chooses one for the chosen model: the
    /// Modelfile's, or that of the running model if someone raised it, or else as much as an agent needs.
    pub async fn size_up_ollama(&self, listing: &mut Listing, name: Option<&str>, patience: Duration) {
        if listing.software != Some(Software::Ollama) || !matches!(self.wire, None | Some(Wire::Ollama)) {
            return;
        }
        let chosen = listing.chosen(name).map(|model| model.name.clone());
        let Some(model) = listing.models.iter_mut().find(|model| Some(&model.name) == chosen.as_ref()) else {
            return;
        };
        let page = self.native_page("/api/show", Some(json!({"model": model.name})), patience).await;
        let parameters = page["parameters"].as_str().unwrap_or_default();
        // A size that is not a number is as good as none.
        let stated = parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let architecture = page["model_info"]["general.architecture"].as_str().unwrap_or_default();
        let trained = positive(&page["model_info"][format!("{architecture}.context_length")]);
        let raised = model.window.filter(|&window| window > OLLAMA_DEFAULT_WINDOW);
        model.window = Some(stated.or(raised).unwrap_or(OLLAMA_WINDOW).min(trained.unwrap_or(u64::MAX)));
        model.tools = page["capabilities"].as_array().map(|all| all.contains(&"tools".into()));
    }

    /// Null if the server has no such page, as is usual for all but one kind of server.
    pub(super) async fn native_page(&self, path: &str, query: Option<Value>, patience: Duration) -> Value {
        self.page(self.address.native(path), query, patience).await.unwrap_or_default()
    }
}

fn positive(value: &Value) -> Option<u64> {
    value.as_u64().filter(|&number| number > 0)
}

fn read_llama(listing: &mut Listing, props: &Value) {
    let Some(window) = positive(&props["default_generation_settings"]["n_ctx"]) else { return };
    listing.software = Some(Software::LlamaCpp);
    listing.slots = positive(&props["total_slots"]);
    if let [model] = &mut listing.models[..] {
        model.window = Some(window);
        model.tools = props["chat_template_caps"]["supports_tools"].as_bool();
    }
}

fn read_ollama(listing: &mut Listing, running: &Value, tags: &Value) {
    // llama-server and others imitate `/api/tags`, but not `/api/ps`.
    if listing.software.is_some() || !running["models"].is_array() {
        return;
    }
    listing.software = Some(Software::Ollama);
    for model in &mut listing.models {
        let entry = |page| items(page).find(|entry| entry["name"] == model.name);
        let (instance, tag) = (entry(&running["models"]), entry(&tags["models"]));
        model.loaded = Some(instance.is_some());
        model.window = instance.and_then(|instance| positive(&instance["context_length"]));
        model.remote = model.name.ends_with("cloud") || tag.is_some_and(|tag| tag["remote_host"].is_string());
    }
}

fn read_lm_studio(listing: &mut Listing, page: &Value) {
    for entry in items(&page["models"]).filter(|entry| entry["loaded_instances"].is_array()) {
        listing.software = Some(Software::LmStudio);
        listing.models_named(&entry["key"]).for_each(|model| model.loaded = Some(false));
        for instance in items(&entry["loaded_instances"]) {
            listing.slots = listing.slots.or(positive(&instance["config"]["parallel"]));
            for model in listing.models_named(&instance["id"]) {
                model.loaded = Some(true);
                model.window = positive(&instance["config"]["context_length"]);
            }
        }
    }
}
