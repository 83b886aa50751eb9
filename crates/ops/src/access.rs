//! Who may call what. The user may call anything; a session shows its credential, and has its role.

use ring::rand::{SecureRandom, SystemRandom};
use tiller_core::environment;
use tiller_core::fault::Code;
use tiller_core::id::Digest;
use tiller_core::spelling::name_of;

use crate::{About, Context, Error, audit};

pub(crate) const SESSION: &str = "TILLER_SESSION";
pub(crate) const CREDENTIAL: &str = "TILLER_SESSION_CREDENTIAL";
/// Says which tools to list. It grants nothing.
pub(crate) const ROLE: &str = "TILLER_SESSION_ROLE";
pub(crate) const SOCKET: &str = "TILLER_SESSION_SOCKET";

/// Whether this process, or this thread of the node's, works for a session and not for the user.
pub fn is_in_session() -> bool {
    [SESSION, CREDENTIAL, SOCKET].iter().any(|name| environment::get(name).is_some())
}

pub fn denied(message: impl ToString) -> Error {
    Error::new(Code::RoleDenied, message)
}

/// The credential of the session that this works for.
pub(crate) fn credential() -> Result<String, Error> {
    environment::text(CREDENTIAL).ok_or_else(|| {
        denied(format!("{CREDENTIAL} is not set")).hint("the node gives each of its sessions one")
    })
}

/// Text that nobody can guess.
pub(crate) fn secret() -> Result<String, Error> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::failed("there is no source of randomness"))?;
    Ok(Digest(bytes).to_string())
}

pub(crate) fn bad_credential() -> Error {
    denied("the credential is not good: it is mistyped, it has expired, or its session has ended")
}

impl Context {
    /// This context for the session whose credential it is, if that session may call the operation.
    pub(crate) fn admitting(self, credential: &str, about: About) -> Result<Self, Error> {
        let store = self.store()?;
        let bearer = store.bearer(credential)?.map(|id| store.member(&id)).transpose()?.flatten();
        let caller = bearer.ok_or_else(bad_credential)?;
        if caller.role < about.role {
            let (own, needed) = (name_of(&caller.role), name_of(&about.role));
            audit::note_denial(&store, &caller.id, about.name)?;
            let error =
                denied(format!("`{}` is for an {needed}, and this session's role is {own}", about.name));
            return Err(error.hint("`tiller question ask` reaches the user"));
        }
        Ok(Self { confinement: Some(caller.project.clone()), caller: Some(caller), ..self })
    }
}
