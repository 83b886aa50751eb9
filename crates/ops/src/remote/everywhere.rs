//! `--node all`: one reading command on every node at once.

use clap::ArgMatches;
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::Site;
use crate::api::Request;
use crate::{Context, Entry, Error, Reply, View};

/// The items of every node's list come together, each with its `node`. The rest of each result, or its error,
/// is in `nodes`. The exit code is the highest.
pub async fn everywhere(context: &Context, entry: &Entry, given: &ArgMatches) -> Result<Reply, Error> {
    let name = entry.about.name;
    if entry.about.mutates || entry.about.streams {
        return Err(
            Error::usage(format!("`{name}` works on one node at a time")).hint("name one with --node")
        );
    }
    let (sites, request) = (Site::all(context)?, Request::typed(entry, given, context).await?);
    // Several prompts for passwords at once would be of no use.
    let context =
        &Context { front: tiller_agent::Front { ask: None, ..context.front.clone() }, ..context.clone() };
    let ask = async |site: &Site| site.call(context, request.clone()).await;
    let (mut items, mut next, mut nodes, mut texts, mut worst) =
        (Vec::new(), Value::Null, Vec::new(), Vec::new(), 0);
    for (Site { name: node, .. }, answer) in sites.iter().zip(join_all(sites.iter().map(ask)).await) {
        let (text, exit) = match answer {
            Ok(Reply { mut json, view, exit }) => {
                if let Some(Value::Array(own)) = json.as_object_mut().and_then(|it| it.shift_remove("items"))
                {
                    items.extend(own.into_iter().map(|item| with_node(node, item)));
                    next = if json["next"].is_null() { next } else { json["next"].clone() };
                }
                nodes.push(json!({"node": node, "ok": exit == 0, "result": json}));
                (text_of(view), exit)
            }
            Err(error) => {
                nodes.push(json!({"node": node, "ok": false, "error": error}));
                (format!("error: {}", error.message), error.code.exit())
            }
        };
        let lines: String =
            text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect();
        texts.push(format!("{node}\n{lines}"));
        worst = worst.max(exit);
    }
    let json = json!({"items": items, "next": next, "nodes": nodes});
    Ok(Reply { json, view: View::Text(texts.join("\n")), exit: worst })
}

fn with_node(node: &str, item: Value) -> Value {
    let Value::Object(fields) = item else { return item };
    [("node".into(), node.into())].into_iter().chain(fields).collect::<Map<_, _>>().into()
}

fn text_of(view: View) -> String {
    match view {
        View::Text(text) => text,
        View::Patch(bytes) => String::from_utf8_lossy(&bytes).into(),
        View::Turn(result, _) => format!("{}: {}", result.outcome.name(), result.reason),
    }
}
