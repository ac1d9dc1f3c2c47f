//! The log and the state, as openraft and later releases will find them.

use std::collections::BTreeMap;
use std::sync::Arc;

use openraft::testing::log::{StoreBuilder, Suite};
use openraft::type_config::alias::{CommittedLeaderIdOf, PayloadOf};
use openraft::{EntryPayload, StorageError};
use tempfile::TempDir;

use super::files::Files;
use super::log::Log;
use super::replica::{Ending, Order, Replica};
use super::types::{LogId, Member, Round, Types, Vote, encode};
use crate::LocalOptions;

struct Fresh;

/// Stops the writer before its directory goes.
struct Guard {
    replica: Replica,
    ending: Option<Ending>,
    _directory: TempDir,
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.replica.order(Order::Stop);
        let ending = self.ending.take().unwrap();
        std::thread::spawn(|| ending.blocking_recv()).join().unwrap().unwrap().unwrap();
    }
}

impl StoreBuilder<Types, Log, Replica, Guard> for Fresh {
    async fn build(&self) -> Result<(Guard, Log, Replica), StorageError<Types>> {
        let directory = TempDir::new().unwrap();
        let files = Arc::new(Files::claim(directory.path(), 0).unwrap().0);
        let log = Log::open(&files.log(), 1 << 20).unwrap();
        let (replica, ending) = Replica::open(files, &LocalOptions::default()).unwrap();
        Ok((Guard { replica: replica.clone(), ending: Some(ending), _directory: directory }, log, replica))
    }
}

#[tokio::test]
async fn the_log_and_the_state_pass_openrafts_storage_suite() {
    Suite::test_all(Fresh).await.unwrap();
}

/// These are openraft's own types, so a new release of it could change them unasked.
#[test]
fn the_bytes_of_what_the_log_stores_never_change() {
    let id = LogId::new(CommittedLeaderIdOf::<Types> { term: 1, node_id: 2 }, 3);
    let members = BTreeMap::from([(7, Member { address: "a".into(), log: [9; 16] })]);
    let payloads: [PayloadOf<Types>; _] =
        [EntryPayload::Blank, EntryPayload::Normal(Round("r".into())), EntryPayload::Membership(members.into())];

    assert_eq!(encode(&id), [1, 2, 3]);
    assert_eq!(encode(&Vote::new_committed(1, 2)), [1, 2, 1]);
    let membership = [&[2, 1, 1, 7, 1, 7, 1, b'a'][..], &[9; 16]].concat();
    assert_eq!(payloads.map(|payload| encode(&payload)), [vec![0], vec![1, 1, b'r'], membership]);
}
