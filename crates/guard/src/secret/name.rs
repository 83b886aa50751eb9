//! Which names, of variables and of files, mark a secret.

use crate::listed;

const SECRET_PARTS: &str = "token secret secrets key password auth passwd passphrase apikey authtoken \
    secretkey pgpassword credentials";
/// A name that ends so says something about a secret, and does not hold one.
const DESCRIPTIVE_ENDINGS: &str = "file path dir sock url uri endpoint host domain port type method mode \
    provider backend scheme algorithm header name user username prefix enabled ttl expiry timeout length \
    size";

/// Whether a variable is named like a secret: `API_KEY` and `authToken` are, `KEYBOARD` and `AUTHOR` are not.
pub fn is_secret_name(name: &str) -> bool {
    let parts = parts(name);
    // Git refuses to start when `GIT_CONFIG_COUNT` is set and one of these is missing.
    !name.starts_with("GIT_CONFIG_KEY_")
        && (parts.iter().any(|part| listed(SECRET_PARTS, part))
            || name == "TILLER_POSTGRES_URL"
            || matches!(&parts[..], [_, .., last] if last == "pass"))
}

/// Whether the variable's value is itself the secret, unlike that of `TOKEN_FILE` or `AUTH_TYPE`.
pub(super) fn holds_secret(name: &str) -> bool {
    is_secret_name(name) && parts(name).last().is_some_and(|last| !listed(DESCRIPTIVE_ENDINGS, last))
}

/// Whether a file of this name holds real settings: `.env` or `prod.env`, but not `.env.example`.
pub fn is_dotenv(file_name: &str) -> bool {
    let name = file_name.to_ascii_lowercase();
    (name.ends_with(".env") || name.starts_with(".env.") || name.starts_with(".env-") || name == ".envrc")
        && !name
            .split(['.', '-', '_'])
            .any(|part| listed("example sample template dist defaults schema", part))
}

/// The lower-case words of a snake-case, kebab-case or camel-case name.
fn parts(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
