//! Making API keys. A key is made outside the store, which is given only its hash.

use erelong_core::{Caller, Code, Command, KeyHash, KeyInfo, Name, NewKey, PrincipalChange, Request, Result};

use crate::Store;

/// 256 random bits from the operating system, in hexadecimal.
pub fn random_key() -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|cause| Code::Unavailable.because(format!("the system gave no random bytes: {cause}")))?;
    Ok(random.map(|byte| format!("{byte:02x}")).concat())
}

/// Gives the principal `name` a new key, if `caller` is an admin.
pub async fn create_key(store: &dyn Store, caller: Caller, name: Name) -> Result<NewKey> {
    let key = random_key()?;
    let command = Command::Principal { name, change: PrincipalChange::AddKey(KeyHash::of(&key)) };
    let KeyInfo { id } =
        store.execute(Request::new(caller, command, None)?).await.map_err(NewKey::explain)?.try_into()?;
    Ok(NewKey { id, key })
}
