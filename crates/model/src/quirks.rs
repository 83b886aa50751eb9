//! The ways in which servers and models differ, as tables. A new server's habit is a new row.

use tiller_core::settings::Protocol;

/// What a server's error means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Meaning {
    Overflow,
    /// The model cannot write as much in one reply as the request allows.
    OutputTooLong,
    /// The model wrote a call that the server's parser could not read.
    Unparsed,
    UnknownModel,
    /// It will answer once its model is in memory.
    Loading,
    /// It fails the same way every time, whatever its status suggests.
    Lasting,
    /// It will answer a request that allows for this.
    Needs(Quirk),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quirk {
    /// It has no working support for tools.
    TextProtocol,
    /// It cannot compile the tools' schemas into a grammar.
    NoGrammar,
    NoSystemRole,
    /// Call ids are exactly nine letters or digits.
    ShortIds,
    /// Every earlier reply must come with a reasoning field, even an empty one.
    WantsReasoning,
    RefusesReasoning,
    /// The output limit is called `max_completion_tokens`.
    CompletionTokens,
    /// Its own output limit is tiny, so each request must state one.
    StatedLimit,
    /// It refuses an output limit above this.
    OutputCap(u64),
    /// It takes no budget for reasoning, and decides for itself how much is needed.
    AdaptiveThinking,
    /// The template writes `<think>` itself, so a reply begins in mid-thought.
    OpensThinking,
    /// It refuses this field of the request.
    Without(&'static str),
}

use Meaning::{Lasting, Loading, Needs, OutputTooLong, Overflow, UnknownModel, Unparsed};

/// An error has the meaning of the first row all of whose phrases it holds, in any case.
const SYMPTOMS: &[(&[&str], Meaning)] = &[
    // Ollama and llama.cpp quote the model's call in these, so they may hold the phrases of any other row.
    (&["error parsing tool call"], Unparsed),
    (&["tool call parsing failed"], Unparsed),
    (&["xml syntax error"], Unparsed),
    (&["failed to parse input at pos"], Unparsed),
    (&["failed to parse tool call arguments"], Unparsed),
    (&["output that does not match the expected"], Unparsed),
    // llama.cpp
    (&["exceed_context_size_error"], Overflow),
    (&["exceeds the available context size"], Overflow),
    (&["context size has been exceeded"], Overflow),
    // vLLM, SGLang, OpenAI and the gateways that copy them
    (&["maximum context length"], Overflow),
    (&["maximum model length"], Overflow),
    (&["greater than max_model_len"], Overflow),
    (&["context length is only"], Overflow),
    (&["longer than the model's context length"], Overflow),
    (&["context_length_exceeded"], Overflow),
    (&["contextwindowexceeded"], Overflow),
    (&["exceeds the context window"], Overflow),
    // Ollama, which can also trim away the user's message and then miss it
    (&["exceeds the context length"], Overflow),
    (&["no user query"], Overflow),
    // LM Studio
    (&["n_keep", "n_ctx"], Overflow),
    (&["tokens to keep"], Overflow),
    (&["context", "overflow"], Overflow),
    // Anthropic, Gemini, Groq, xAI and Moonshot
    (&["prompt is too long"], Overflow),
    (&["exceed context limit"], Overflow),
    (&["input token count", "exceeds"], Overflow),
    (&["reduce the length of the messages"], Overflow),
    (&["maximum prompt length"], Overflow),
    (&["exceeded model token limit"], Overflow),
    (&["maximum allowed number of output tokens"], OutputTooLong),
    (&["tokens is too large", "supports at most"], OutputTooLong),
    (&["range of max_tokens"], OutputTooLong),
    (&["max_tokens", "must be less than or equal to"], OutputTooLong),
    (&["loading model"], Loading),
    (&["insufficient_quota"], Lasting),
    (&["system message must be"], Lasting),
    (&["does not support tools"], Needs(Quirk::TextProtocol)),
    (&["enable-auto-tool-choice"], Needs(Quirk::TextProtocol)),
    (&["requires --jinja"], Needs(Quirk::TextProtocol)),
    (&["no endpoints", "tool use"], Needs(Quirk::TextProtocol)),
    (&["unsupported param: tools"], Needs(Quirk::TextProtocol)),
    (&["tools", "not supported"], Needs(Quirk::TextProtocol)),
    // User and assistant always alternate, so this template has no place for a tool's result.
    (&["roles must alternate"], Needs(Quirk::TextProtocol)),
    (&["failed to parse grammar"], Needs(Quirk::NoGrammar)),
    (&["schema conversion failed"], Needs(Quirk::NoGrammar)),
    (&["failed to initialize samplers"], Needs(Quirk::NoGrammar)),
    (&["system role not supported"], Needs(Quirk::NoSystemRole)),
    (&["tool call id", "length"], Needs(Quirk::ShortIds)),
    (&["reasoning_content", "passed back"], Needs(Quirk::WantsReasoning)),
    (&["reasoning_content is missing"], Needs(Quirk::WantsReasoning)),
    (&["missing `reasoning_content`"], Needs(Quirk::WantsReasoning)),
    (&["thinking.type.adaptive"], Needs(Quirk::AdaptiveThinking)),
    (&["reasoning.effort"], Needs(Quirk::Without("reasoning"))),
    (&["messages", "reasoning", "unsupported"], Needs(Quirk::RefusesReasoning)),
    (&["reasoning", "not permitted"], Needs(Quirk::RefusesReasoning)),
    (&["invalid `signature`"], Needs(Quirk::RefusesReasoning)),
    (&["invalid_encrypted_content"], Needs(Quirk::RefusesReasoning)),
    (&["max_tokens", "max_completion_tokens", "instead"], Needs(Quirk::CompletionTokens)),
    (&["encrypted content is not supported"], Needs(Quirk::Without("include"))),
    (&["model_not_found"], UnknownModel),
    (&["not a valid model"], UnknownModel),
    (&["invalid model"], UnknownModel),
    (&["unknown model"], UnknownModel),
    (&["not_found_error", "model:"], UnknownModel),
    (&["model", "does not exist"], UnknownModel),
    (&["model ", "not found"], UnknownModel),
];

/// The status that an error within a stream stands for, by the start of its code, its type or its only words.
pub const STATUSES: [(&str, u16); 6] = [
    ("rate_limit", 429),
    ("overloaded_error", 529),
    ("server_is_overloaded", 503),
    ("invalid_request_error", 400),
    ("invalid_prompt", 400),
    // LM Studio answers 200 at any path.
    ("Unexpected endpoint", 404),
];

/// Fields that a request can do without. One that a "bad request" error names is left out from then on.
pub const OPTIONAL_FIELDS: [&str; 6] =
    ["stream_options", "chat_template_kwargs", "temperature", "top_p", "thinking", "stop"];

/// What is known of a model from a part of its name, which saves a refused request.
const FAMILIES: [(&str, Quirk); 2] = [("stral", Quirk::ShortIds), ("mixtral", Quirk::ShortIds)];

/// The words that come just before the size of the window, in an overflow error.
pub const BEFORE_WINDOW: [&str; 13] = [
    "n_ctx",
    "max_model_len",
    "max_total_tokens",
    "maximum context length is",
    "maximum model length of",
    "maximum prompt length is",
    "context length is only",
    "context length of only",
    "context length of",
    "context length (",
    "context size (",
    "tokens allowed (",
    " > ",
];

/// The words that come just before the size of the prompt.
pub const BEFORE_PROMPT: [&str; 11] = [
    "n_prompt_tokens",
    "n_keep",
    "contains at least",
    "request has",
    "resulted in",
    "you passed",
    "tokens (",
    "the input (",
    "too long:",
    "keep the first",
    "token count (",
];

/// The words that come just before the most that a model can write.
pub const BEFORE_OUTPUT: [&str; 4] = ["supports at most", "[1,", "less than or equal to", " > "];

/// `error` is in lower case.
pub fn meaning(error: &str) -> Option<Meaning> {
    SYMPTOMS.iter().find(|(phrases, _)| phrases.iter().all(|phrase| error.contains(phrase))).map(|row| row.1)
}

/// How one model has to be asked, so far as is known.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Manner {
    quirks: Vec<Quirk>,
    /// The protocol that the model's replies or metadata call for. A setting wins over it.
    pub protocol: Protocol,
}

impl Manner {
    pub fn of_model(name: &str) -> Self {
        let name = name.to_lowercase();
        let quirks = FAMILIES.iter().filter(|(family, _)| name.contains(family)).map(|row| row.1).collect();
        Self { quirks, protocol: Protocol::Native }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn output_cap(&self) -> Option<u64> {
        self.quirks
            .iter()
            .filter_map(|quirk| if let Quirk::OutputCap(cap) = quirk { Some(*cap) } else { None })
            .min()
    }

    /// The fields of a request that the server has refused.
    pub fn refused_fields(&self) -> impl Iterator<Item = &'static str> {
        self.quirks
            .iter()
            .filter_map(|quirk| if let Quirk::Without(field) = quirk { Some(*field) } else { None })
    }

    pub fn adopt(&mut self, quirk: Quirk) {
        if matches!(quirk, Quirk::TextProtocol | Quirk::NoGrammar) {
            self.protocol = Protocol::Text;
        }
        if !self.has(quirk) {
            self.quirks.push(quirk);
        }
    }
}
