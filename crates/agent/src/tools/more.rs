//! `more`: finds and calls the tools that are not advertised.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tiller_core::message::ToolSpec;
use tiller_core::settings::Settings;
use tiller_core::units::some_of;
use tiller_model::Client;
use tiller_workspace::text::clipped;

use super::rank::rank;
use super::signature::signature;
use super::{
    ADVERTISED, Action, CATALOGUE, Entry, Output, Tool, ToolError, action, advertised, unadvertised,
};
use crate::Host;
use crate::toolbox::{Offer, Stock, within};
use crate::turn::Turn;

/// The most bytes in the answer to a search, however large the window.
const MAX_ANSWER: usize = 4000;
/// How many tools are described. The next few are only named.
const MAX_DESCRIBED: usize = 6;
/// In bytes, of a tool's description among others, and of a parameter's.
const BRIEF: (usize, usize) = (400, 160);

#[derive(Deserialize, JsonSchema)]
pub struct More {
    query: Option<String>,
    name: Option<String>,
    arguments: Option<Map<String, Value>>,
    /// Models often put a tool's arguments beside its name.
    #[serde(flatten)]
    #[schemars(skip)]
    beside: Map<String, Value>,
}

impl More {
    /// The tool that it calls, and that one's arguments, or else the query.
    pub fn call(mut self) -> Result<(String, Value), String> {
        let name = self.name.filter(|name| !name.is_empty()).ok_or(self.query.unwrap_or_default())?;
        self.beside.extend(self.arguments.unwrap_or_default());
        Ok((name, self.beside.into()))
    }
}

impl Tool for More {
    const NAME: &str = "more";
    const DESCRIPTION: &str = "Find other tools by query, or call one by name with arguments.";

    fn action(self) -> Result<Action, ToolError> {
        match self.call() {
            Ok((name, arguments)) => action(&name, arguments),
            Err(query) => Ok(Action::Act(Box::new(|turn| {
                Box::pin(async move { Ok(find(&turn.host, query.trim(), turn.result_limit).await) })
            }))),
        }
    }
}

/// The tools of a new session: the usual ones, and those that the settings add.
pub async fn for_session(host: &Host) -> Vec<ToolSpec> {
    let wanted = &host.settings.tools.advertise;
    let mut specs = advertised();
    if wanted.is_empty() {
        return specs;
    }
    let is_usual = |entry: &String| specs.iter().any(|spec| spec.name == *entry);
    let means = |entry: &String, offers: &[Offer]| {
        is_usual(entry) || offers.iter().any(|offer| offer.is_in(std::slice::from_ref(entry)))
    };
    let mut offers = built_in();
    // Only a tool from a toolbox is worth the wait for one.
    if !wanted.iter().all(|entry| means(entry, &offers)) {
        offers.extend(host.stock(&wanted.join(" ")).await.offers);
    }
    let missing = some_of(wanted.iter().filter(|entry| !means(entry, &offers)));
    if !missing.is_empty() {
        host.notice(&format!("tools.advertise names {missing}, but no such tool is available"));
    }
    let is_sent = |offer: &Offer| offer.is_in(wanted) && !offer.is_in(&host.settings.approval.deny);
    specs.extend(offers.into_iter().filter(is_sent).map(|offer| offer.spec));
    specs
}

/// A built-in tool, as a person is shown it.
#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub spec: ToolSpec,
    pub group: String,
    /// It is in every request.
    pub advertised: bool,
}

pub fn catalogue(settings: &Settings) -> Vec<Listed> {
    let listed = |(at, offer): (usize, Offer)| {
        let is_added = offer.is_in(&settings.tools.advertise) && !offer.is_in(&settings.approval.deny);
        Listed { advertised: at < ADVERTISED || is_added, spec: offer.spec, group: offer.group }
    };
    CATALOGUE.iter().map(offer).enumerate().map(listed).collect()
}

impl Turn {
    /// Has calls to the tools that a search has shown recovered and repaired like any other.
    pub(crate) fn accept_shown_tools(&self, client: &Client) {
        let shown = self.host.toolboxes.shown().borrow().clone();
        if !shown.is_empty() {
            client.also_accept(move || [unadvertised(), shown].concat());
        }
    }
}

fn built_in() -> Vec<Offer> {
    CATALOGUE[ADVERTISED..].iter().map(offer).collect()
}

fn offer(entry: &Entry) -> Offer {
    Offer { spec: (entry.spec)(), group: entry.group.into(), aliases: Vec::new() }
}

async fn find(host: &Host, query: &str, limit: usize) -> Output {
    let Stock { mut offers, gaps } = host.stock(query).await;
    offers.retain(|offer| !offer.is_in(&host.settings.approval.deny));
    offers.splice(..0, built_in());
    let room = limit.min(MAX_ANSWER);
    let (text, shown) = match (offers.iter().find(|offer| offer.spec.name == query), rank(query, &offers)) {
        (Some(named), _) => (clipped(&describe(&named.spec, (limit, limit)), limit).into(), vec![named]),
        (None, ranked) if ranked.is_empty() => (overview(query, &offers, room), ranked),
        (None, ranked) => (list(&ranked, room), ranked),
    };
    let mut known = host.toolboxes.shown().borrow_mut();
    for offer in shown.into_iter().take(MAX_DESCRIBED) {
        known.retain(|spec| spec.name != offer.spec.name);
        known.push(offer.spec.clone());
    }
    match gaps.is_empty() {
        true => text.into(),
        false => Output::from(text).and(clipped(&gaps.join("; "), room / 4)),
    }
}

/// The best in full, as far as there is room, and the next by name.
fn list(ranked: &[&Offer], room: usize) -> String {
    let (mut text, mut described) = (String::new(), 0);
    for entry in ranked.iter().take(MAX_DESCRIBED).map(|offer| describe(&offer.spec, BRIEF)) {
        if described > 0 && text.len() + entry.len() > room / 4 * 3 {
            break;
        }
        text += &clipped(&entry, room);
        described += 1;
    }
    if described < ranked.len() {
        let names = names(ranked[described..].iter().copied(), room / 8);
        text += &format!("Also: {names}. Query a name for its arguments.\n");
    }
    text
}

fn describe(spec: &ToolSpec, (whole, each): (usize, usize)) -> String {
    let line = |text: &str, limit| {
        clipped(&text.split_whitespace().collect::<Vec<_>>().join(" "), limit).into_owned()
    };
    let parameters = spec.parameters["properties"].as_object().into_iter().flatten();
    let notes: String = parameters
        .filter_map(|(name, schema)| {
            Some(format!("  {name}: {}\n", line(schema["description"].as_str()?, each)))
        })
        .collect();
    format!("{}: {}\n{notes}", signature(spec), line(&spec.description, whole))
}

/// Each group with the first of its names, for a query that matches nothing.
fn overview(query: &str, offers: &[Offer], room: usize) -> String {
    let groups: Vec<_> = offers.chunk_by(|a, b| a.group == b.group).collect();
    let line = |group: &&[Offer]| format!("{}: {}\n", group[0].group, names(*group, room / groups.len()));
    let start = if query.is_empty() { "" } else { "Nothing matches. " };
    let lines: String = groups.iter().map(line).collect();
    format!("{start}Query a name, a group or what you need.\n{}", clipped(&lines, room))
}

fn names<'a>(offers: impl IntoIterator<Item = &'a Offer>, room: usize) -> String {
    within(&offers.into_iter().map(|offer| offer.spec.name.as_str()).collect::<Vec<_>>(), room)
}
