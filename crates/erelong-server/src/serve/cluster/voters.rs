//! The list of a cluster's nodes.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use crate::serve::network::Address;

/// `ID=HOST:PORT,…`: where each node is reached by the others.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Voters(pub BTreeMap<u64, Address>);

impl FromStr for Voters {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut voters = BTreeMap::<u64, Address>::new();
        for item in text.split(',').map(str::trim) {
            let (id, address) = item
                .split_once('=')
                .and_then(|(id, address)| Some((id.parse().ok().filter(|id| *id > 0)?, address)))
                .ok_or_else(|| {
                    format!("{item:?} is not ID=HOST:PORT with an id from 1; write it like 1=10.0.0.1:7421")
                })?;
            let address: Address = address.parse()?;
            if address.port == 0 || matches!(&*address.host, "0.0.0.0" | "[::]") {
                return Err(format!(
                    "no other node can reach {address}; give a real host and port, and any other address to listen \
                     on with --cluster-listen"
                ));
            }
            if voters.values().any(|other| *other == address) {
                return Err(format!("{address} is listed twice; give each node an address of its own"));
            }
            if voters.insert(id, address).is_some() {
                return Err(format!("node {id} is listed twice; give each node an id of its own"));
            }
        }
        Ok(Self(voters))
    }
}

impl TryFrom<String> for Voters {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
