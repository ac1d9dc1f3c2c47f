//! Identity, the lock and first creation.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn stopped_store() -> Site {
    let site = Site::new();
    site.open().commit(everywhere("a")).unwrap();
    site
}

#[test]
fn a_new_store_is_readable_by_its_owner_alone() {
    let site = stopped_store();
    let mode = |file| fs::metadata(site.path(file)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(""), mode("fjall"), mode("identity")], [0o700, 0o700, 0o600]);
}

/// fjall loses track of snapshots taken at 0, and in a witness 0 means "never".
#[test]
fn a_store_without_rows_does_not_number_its_batches_from_zero() {
    let site = Site::new();
    let disk = site.open();
    let database = &disk.session.engine.database;
    assert!(database.seqno() > 0 && database.visible_seqno() > 0);
}

#[test]
fn other_files_in_the_directory_are_left_alone() {
    let site = Site::new();
    fs::create_dir(site.path("")).unwrap();
    fs::write(site.path("admin.key"), "secret").unwrap();
    site.open().close().unwrap();
    assert_eq!(fs::read(site.path("admin.key")).unwrap(), b"secret");
}

#[test]
fn a_directory_has_one_user_at_a_time_even_across_a_reopen() {
    let site = Site::new();
    let disk = site.open().reopen().unwrap();
    assert!(matches!(site.refusal(), OpenError::InUse { .. }));
    disk.close().unwrap();
    site.open();
}

#[test]
fn any_flipped_bit_in_the_identity_record_is_refused() {
    let site = stopped_store();
    let record = site.path("identity");
    for offset in 0..length(&record) {
        flip(&record, offset, offset % 8);
        match (offset, site.refusal()) {
            (0..8, OpenError::Foreign { .. })
            | (8..12, OpenError::Format { field: "format epoch", .. })
            | (12..16, OpenError::Format { field: "reader contract", .. })
            | (16.., OpenError::Damaged { .. }) => {}
            (_, error) => panic!("at {offset}: {error}"),
        }
        flip(&record, offset, offset % 8);
    }
    assert_eq!(rows(&site.open()).len(), 5);
}

#[test]
fn an_absent_reader_contract_reads_as_zero() {
    let site = stopped_store();
    File::options().write(true).open(site.path("identity")).unwrap().set_len(12).unwrap();
    assert!(matches!(site.refusal(), OpenError::Format { field: "reader contract", found: 0, known: 1, .. }));
}

#[test]
fn half_a_store_is_never_taken_for_a_new_one() {
    for part in ["identity", "fjall"] {
        let site = stopped_store();
        fs::rename(site.path(part), site.0.path().join("elsewhere")).unwrap();
        assert!(matches!(site.refusal(), OpenError::Missing { file } if file == site.path(part)));
    }
}

#[test]
fn the_identity_of_another_store_does_not_open_this_one() {
    let (site, other) = (stopped_store(), stopped_store());
    fs::copy(other.path("identity"), site.path("identity")).unwrap();
    assert!(matches!(site.refusal(), OpenError::Damaged { .. }));
}

#[test]
fn a_creation_cut_short_at_any_step_is_finished_by_the_next_start() {
    let cut_before_the_identity = |site: &Site| {
        fs::remove_file(site.path("fjall.new/keyspaces/3/current")).unwrap();
        fs::remove_file(site.path("identity")).unwrap();
    };
    let cut_within_the_identity = |site: &Site| fs::rename(site.path("identity"), site.path("identity.new")).unwrap();
    let cut_before_the_rename = |_: &Site| {};
    for cut in [cut_before_the_identity, cut_within_the_identity, cut_before_the_rename] {
        let site = Site::new();
        drop(site.open());
        fs::rename(site.path("fjall"), site.path("fjall.new")).unwrap();
        cut(&site);

        site.open().commit(everywhere("a")).unwrap();
        assert_eq!(rows(&site.open()).len(), 5);
    }
}
