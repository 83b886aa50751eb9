//! What Tiller knows about test runners: which one a project uses, how to read its output, and which
//! files hold or select its tests. Nothing here starts a process.

mod detect;
mod original;
mod read;

pub use detect::detect;
pub use original::{Original, changes_only_tests, is_new_test, is_test, old_code, original_tests, test_role};
pub use read::read;

/// A file's text, without its byte order mark.
fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned()
}
