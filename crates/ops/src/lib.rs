//! Every operation, defined once: its input, its output, who may call it and whether it changes anything.
//! A front end derives its commands from [`TABLE`].

mod access;
mod account;
pub mod api;
mod attempts;
mod audit;
mod batch;
mod bench;
mod build;
mod config;
mod confinement;
mod confirm;
mod connect;
mod connection;
mod consult;
mod context;
mod crew;
mod dashboard;
mod diff;
mod doctor;
mod editor;
mod error;
mod executor;
mod fleet;
mod front_matter;
mod init;
mod landing;
mod lint;
mod list;
mod mcp;
mod memory;
mod mode;
mod model;
mod node;
mod open;
mod operation;
mod places;
mod player;
mod queue;
mod receipt;
mod record;
pub mod remote;
mod review;
pub mod rpc;
mod serve;
mod served;
mod settings;
mod share;
mod skills;
mod status;
mod team;
mod test;
mod toolboxes;
mod tools;
mod trust;
mod turn;
mod undo;
mod version;
mod watch;

pub use access::{denied, is_in_session};
pub use context::Context;
pub use dashboard::dashboard_of;
pub use error::Error;
pub use fleet::board::Tile;
pub use fleet::socket::call_as_session;
pub use mode::{Mode, Modes, Origin};
pub use open::{Earlier, OpenSession};
pub use operation::{About, Entry, Manner, Reply, View};
pub use places::Places;
pub use record::machine::Load;
pub use record::show::{dollars, project_name, short};
pub use turn::{Limits, Terms};

use crate::operation::entry;

/// In the order in which help lists them: the daily ones first.
pub const TABLE: &[Entry] = &[
    entry::<turn::Run>(),
    entry::<turn::Ask>(),
    entry::<turn::Resume>(),
    entry::<diff::Diff>(),
    entry::<undo::Undo>(),
    entry::<undo::Redo>(),
    entry::<test::Test>(),
    entry::<lint::Lint>(),
    entry::<review::command::Command>(),
    entry::<init::Init>(),
    entry::<tools::List>(),
    entry::<tools::Verify>(),
    entry::<trust::Trust>(),
    entry::<fleet::board::Top>(),
    entry::<dashboard::Dashboard>(),
    entry::<record::usage::Usage>(),
    entry::<record::search::Search>(),
    entry::<record::session::List>(),
    entry::<record::session::Show>(),
    entry::<record::outline::Outline>(),
    entry::<record::replay::Replay>(),
    entry::<record::spans::OfSession>(),
    entry::<record::judge::Judge>(),
    entry::<record::session::Delete>(),
    entry::<record::metrics::Last>(),
    entry::<record::metrics::Summary>(),
    entry::<record::metrics::Failures>(),
    entry::<record::trends::Trends>(),
    entry::<record::trends::Leaders>(),
    entry::<record::machine::Machine>(),
    entry::<record::spans::List>(),
    entry::<record::spans::Show>(),
    entry::<record::sql::Sql>(),
    entry::<record::views::List>(),
    entry::<record::views::Save>(),
    entry::<record::views::Remove>(),
    entry::<record::export::Export>(),
    entry::<record::import::Import>(),
    entry::<share::sync::Sync>(),
    entry::<audit::Audit>(),
    entry::<memory::commands::List>(),
    entry::<memory::commands::Add>(),
    entry::<memory::commands::Search>(),
    entry::<memory::commands::Recall>(),
    entry::<memory::commands::Forget>(),
    entry::<memory::distill::Distill>(),
    entry::<memory::embed::Index>(),
    entry::<model::List>(),
    entry::<model::Use>(),
    entry::<model::Ping>(),
    entry::<memory::embed::Embed>(),
    entry::<model::Setup>(),
    entry::<model::Stop>(),
    entry::<bench::Bench>(),
    entry::<connection::List>(),
    entry::<connection::Add>(),
    entry::<connection::Remove>(),
    entry::<connection::Models>(),
    entry::<account::program::Detect>(),
    entry::<account::commands::Login>(),
    entry::<account::commands::Cap>(),
    entry::<account::commands::Pool>(),
    entry::<account::commands::Usage>(),
    entry::<config::Show>(),
    entry::<config::Get>(),
    entry::<config::Set>(),
    entry::<config::Unset>(),
    entry::<config::Path>(),
    entry::<config::Schema>(),
    entry::<mcp::List>(),
    entry::<mcp::Add>(),
    entry::<mcp::Remove>(),
    entry::<served::server::Serve>(),
    entry::<connect::Connect>(),
    entry::<connect::Disconnect>(),
    entry::<watch::context::Digest>(),
    entry::<watch::findings::Findings>(),
    entry::<watch::peers::Peers>(),
    entry::<build::Run>(),
    entry::<build::Status>(),
    entry::<watch::hook::Hook>(),
    entry::<fleet::create::Create>(),
    entry::<fleet::control::Start>(),
    entry::<fleet::control::Send>(),
    entry::<fleet::wait::Wait>(),
    entry::<fleet::turns::Turns>(),
    entry::<fleet::control::Interrupt>(),
    entry::<fleet::control::Pause>(),
    entry::<fleet::control::Resume>(),
    entry::<fleet::control::Stop>(),
    entry::<fleet::mail::Message>(),
    entry::<fleet::tree::Tree>(),
    entry::<fleet::logs::Logs>(),
    entry::<fleet::files::Files>(),
    entry::<fleet::files::Diff>(),
    entry::<landing::Land>(),
    entry::<landing::queue::Landings>(),
    entry::<fleet::control::Rename>(),
    entry::<fleet::archive::Archive>(),
    entry::<fleet::adopt::Adopt>(),
    entry::<fleet::moving::Move>(),
    entry::<batch::Batch>(),
    entry::<fleet::approval::List>(),
    entry::<fleet::approval::Allow>(),
    entry::<fleet::approval::Deny>(),
    entry::<fleet::mail::List>(),
    entry::<fleet::mail::Answer>(),
    entry::<fleet::mail::Ask>(),
    entry::<fleet::hold::List>(),
    entry::<fleet::hold::Place>(),
    entry::<fleet::hold::Release>(),
    entry::<fleet::project::List>(),
    entry::<fleet::project::Add>(),
    entry::<fleet::project::Remove>(),
    entry::<fleet::guard::Show>(),
    entry::<fleet::guard::Set>(),
    entry::<fleet::port::List>(),
    entry::<fleet::port::Acquire>(),
    entry::<fleet::port::Renew>(),
    entry::<fleet::port::Release>(),
    entry::<receipt::Show>(),
    entry::<node::Status>(),
    entry::<node::Start>(),
    entry::<node::Stop>(),
    entry::<remote::nodes::Install>(),
    entry::<remote::nodes::List>(),
    entry::<remote::nodes::Remove>(),
    entry::<queue::look::List>(),
    entry::<queue::submit::Submit>(),
    entry::<queue::look::Show>(),
    entry::<queue::look::Cancel>(),
    entry::<queue::worker::Worker>(),
    entry::<status::Status>(),
    entry::<doctor::Doctor>(),
    entry::<version::Version>(),
];

/// The nouns that gather operations. On its own, a noun runs its first.
pub const NOUNS: &[(&str, &str)] = &[
    ("tools", "List and try the model's built-in tools"),
    ("metrics", "Show how turns went"),
    ("trace", "Look at the traces that came over OTLP"),
    ("view", "Save SQL queries under a name"),
    ("memory", "Keep and find the notes that agents are reminded of"),
    ("model", "List, choose, try and set up models"),
    ("connection", "Name model endpoints and vendors' accounts, and share sessions out among them"),
    ("mcp", "List, add and remove MCP servers, or be one"),
    ("config", "Show and change settings"),
    ("session", "Run sessions in the background, and look at any session"),
    ("approval", "Answer the sessions that are waiting for you"),
    ("question", "Answer what sessions ask you"),
    ("hold", "Refuse or stop work in a project or on a connection"),
    ("project", "Name the projects that sessions work on, and set their guards"),
    ("project guard", "Show and change a project's limits on its fleet"),
    ("port", "Lease ports on this machine"),
    ("receipt", "Find out what became of a command"),
    ("node", "Start and stop the background process, and add other machines"),
    ("queue", "Give batches of tasks to workers on many machines"),
];
