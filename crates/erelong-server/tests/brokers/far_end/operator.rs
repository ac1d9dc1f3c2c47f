//! A NATS operator with one account, as `nsc` would set it up.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nkeys::KeyPair;
use serde_json::{Value, json};

pub struct Operator {
    /// Makes a server trust this operator.
    pub config: String,
    account: KeyPair,
}

impl Operator {
    pub fn new() -> Self {
        let (operator, system, account) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
        let entry = |account: &KeyPair, storage: i32| {
            let limits = json!({
                "subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1, "wildcards": true,
                "disk_storage": storage, "streams": storage, "consumer": storage,
            });
            format!("{}: {:?}", account.public_key(), jwt(&operator, account, "account", json!({"limits": limits})))
        };
        let config = format!(
            "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{ {}, {} }}\n",
            jwt(&operator, &operator, "operator", json!({})),
            system.public_key(),
            entry(&system, 0),
            entry(&account, -1),
        );
        Self { config, account }
    }

    /// The JWT of a user with this key and these claims.
    pub fn user(&self, key: &KeyPair, mut claims: Value) -> String {
        ["subs", "data", "payload"].into_iter().for_each(|limit| claims[limit] = json!(-1));
        jwt(&self.account, key, "user", claims)
    }
}

/// A `.creds` file.
pub fn credentials(jwt: &str, key: &KeyPair) -> String {
    let part = |name, text| format!("-----BEGIN {name}-----\r\n{text}\r\n------END {name}------\r\n\r\n");
    part("NATS USER JWT", jwt) + "*** Keep the seed secret. ***\r\n" + &part("USER NKEY SEED", &key.seed().unwrap())
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str, mut claims: Value) -> String {
    (claims["type"], claims["version"]) = (json!(kind), json!(2));
    let body = json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "name": kind, "nats": claims});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), body];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}
