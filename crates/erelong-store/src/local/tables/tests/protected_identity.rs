//! A store whose protected identity or catalog was tampered with does not start.

use erelong_core::Command;
use erelong_core::journal::JournalCommand;
use erelong_core::tables::{Family, RecordKey, Tables};

use super::{Rig, run};
use crate::{LocalOptions, LocalStore};

/// Bootstraps a store, makes `changes` behind the rules' back, and opens it.
fn open_after(changes: &[(Family, Option<&[u8]>)]) -> Result<(), String> {
    let mut rig = Rig::new();
    rig.apply(Command::Journal(JournalCommand::BootstrapIdentity)).unwrap();
    for &(family, value) in changes {
        run(rig.tables.set_record(&RecordKey::new(family, &[]), value)).unwrap();
    }
    rig.commit();
    drop(rig.tables);
    rig.disk.close().unwrap();
    LocalStore::open(rig.directory.path(), LocalOptions::default()).map(drop).map_err(|error| error.to_string())
}

#[test]
fn a_store_starts_only_with_its_identity_and_catalog_as_they_were_made() {
    let refusal = |changes: &[_]| open_after(changes).unwrap_err();

    assert_eq!(open_after(&[]), Ok(()));
    assert!(refusal(&[(Family::JournalIdentity, None)]).contains("journals is missing"));
    assert!(refusal(&[(Family::JournalIdentity, Some(b"admin"))]).contains("journals is altered"));
    assert!(refusal(&[(Family::JournalIdentity, None), (Family::JournalCatalog, None)]).contains("is missing"));
    assert!(refusal(&[(Family::JournalCatalog, None)]).contains("catalog is missing"));
    assert!(refusal(&[(Family::JournalCatalog, Some(b"\x01\x01\x04gone"))]).contains(r#""gone" is missing"#));
}
