//! A tool's result as text.

use serde_json::Value;
use tiller_core::units::Size;

/// The bytes that a server may put around a plain result to make an object of it.
const WRAPPING: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub text: String,
    /// The tool or its server says that it failed.
    pub failed: bool,
}

impl Answer {
    /// Reads a `tools/call` result.
    pub(crate) fn of(result: &Value) -> Self {
        let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
        let mut parts: Vec<_> = blocks.iter().map(block).collect();
        // The text should repeat a structured result, but some servers give only a summary there.
        let told: usize = blocks.iter().filter_map(|block| block["text"].as_str()).map(str::len).sum();
        let structured = result.get("structuredContent").map(Value::to_string);
        parts.extend(structured.filter(|whole| told == 0 || whole.len() > 2 * told + WRAPPING));
        let text = if parts.is_empty() { "(no content)".into() } else { parts.join("\n") };
        Self { text, failed: result["isError"] == true }
    }
}

fn block(block: &Value) -> String {
    let body = block.get("resource").unwrap_or(block);
    let field = |name| body.get(name).and_then(Value::as_str);
    match (field("text"), field("data").or(field("blob"))) {
        (Some(text), _) => text.into(),
        (None, Some(base64)) => {
            let size = Size(base64.len() as u64 / 4 * 3);
            format!("[{size} of {}, not shown]", field("mimeType").unwrap_or("binary data"))
        }
        (None, None) => format!("[resource: {}]", field("uri").unwrap_or("unknown")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Answer;

    #[test]
    fn a_structured_result_is_shown_unless_the_text_repeats_it() {
        let shown = |text: &str, whole| {
            Answer::of(&json!({"content": [{"type": "text", "text": text}], "structuredContent": whole})).text
        };
        let found = json!({"issues": [{"id": 7, "title": "The parser drops the last line of a file"}]});
        assert_eq!(shown("5", json!({"result": 5})), "5");
        assert_eq!(shown(&found.to_string(), found.clone()), found.to_string());
        assert_eq!(shown("Found 1.", found.clone()), format!("Found 1.\n{found}"));
    }
}
