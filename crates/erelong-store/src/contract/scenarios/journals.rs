//! Journals: content, fences, metadata and repeats.

use erelong_core::journal::{OWNER, POISON};

use crate::contract::prelude::*;

/// Bytes in which a misplaced stretch would show.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

scenarios!(
    fn a_large_append_is_one_revision_and_is_read_in_pages(world: &World) {
        world.with_journal(|journal| {
            let fence = journal.append(journal.create().fence, &pattern(80_000)).unwrap();

            let pages = journal.pages(65_536);
            assert_eq!(fence.revision, 1);
            assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [65_536, 14_464]);
            assert_eq!(pages.concat(), pattern(80_000));
        });
    }

    fn appends_and_pages_of_any_size_give_the_same_bytes(world: &World) {
        world.with_journal(|journal| {
            let (whole, mut fence) = (pattern(6000), journal.create().fence);
            for piece in [0, 0, 1, 1023, 1024, 1024, 1025, 3072, 5000, 6000].windows(2) {
                fence = journal.append(fence, &whole[piece[0]..piece[1]]).unwrap();
                // A read for each byte is slow on a remote store, so that goes only just past the first block.
                if piece[1] == 1025 {
                    assert_eq!(journal.pages(1).concat(), whole[..1025]);
                }
            }

            for bytes in [61, 1000, 1024, 1025, 65_536] {
                assert_eq!(journal.pages(bytes).concat(), whole, "pages of {bytes}");
            }
            let header = journal.header().unwrap();
            assert_eq!(journal.page(&header, 6000, 10), Ok(vec![]));
            for (offset, bytes) in [(6001, 1), (0, 0), (0, 65_537)] {
                assert_eq!(refusal(journal.page(&header, offset, bytes)), Code::InvalidRequest);
            }
        });
    }

    fn a_journal_is_created_once_and_outlasts_a_reopening(world: &World) {
        world.with_journal(|journal| {
            let created = journal.create();
            assert_eq!(journal.try_create(&[("late", "yes")]), Ok(created.clone()));
            let fence = journal.append(created.fence, &pattern(5000)).unwrap();
            let fence = journal.replace(fence, b"new").unwrap();
            let fence = journal.append(fence, b"er").unwrap();
            let before = journal.header().unwrap();

            world.reopen();

            assert_eq!((journal.create(), journal.content()), (before.clone(), b"newer".to_vec()));
            assert_eq!((before.fence, fence.revision, before.etag), (fence, 3, created.etag));
        });
    }

    fn a_journal_created_again_fences_the_old_one(world: &World) {
        world.with_journal(|journal| {
            let old = journal.create();
            journal.delete(old.fence).unwrap();
            assert_eq!((journal.header(), refusal(journal.append(old.fence, b"x"))), (None, Code::Fenced));

            let new = journal.create();

            assert_ne!(new.fence.instance, old.fence.instance);
            assert_eq!(refusal(journal.append(old.fence, b"x")), Code::Fenced);
            assert_eq!(journal.update(Some(old.etag), &[("a", Some("b"))]), Ok(None));
            assert_eq!(journal.header(), Some(new));
        });
    }

    fn each_write_of_content_compares_generation_and_revision(world: &World) {
        world.with_journal(|journal| {
            let old_revision = journal.create().fence;
            let old_generation = journal.append(old_revision, b"kept").unwrap();
            let is_fenced = |fence| {
                let codes = [journal.append(fence, b"x"), journal.replace(fence, b"x")].map(refusal);
                assert_eq!((codes, refusal(journal.delete(fence))), ([Code::Fenced; 2], Code::Fenced));
            };
            is_fenced(old_revision);

            journal.update(None, &[(OWNER, Some("b"))]).unwrap();

            is_fenced(old_generation);
            assert_eq!(journal.content(), b"kept");
        });
    }

    fn the_generation_rises_with_the_owner_and_the_poison_only(world: &World) {
        world.with_journal(|journal| {
            let mut generation = journal.create().fence.generation;
            let mut rise = |changes: &[_]| {
                let now = journal.update(None, changes).unwrap().unwrap().fence.generation;
                now - std::mem::replace(&mut generation, now)
            };

            assert_eq!(rise(&[(OWNER, Some("a"))]), 1);
            assert_eq!(rise(&[(OWNER, Some("a")), ("closed", Some("")), ("adoptions", Some("1"))]), 0);
            assert_eq!(rise(&[(POISON, Some("why"))]), 1);
            assert_eq!(rise(&[(POISON, None)]), 1);
            assert_eq!(rise(&[("format", Some("2"))]), 0);
            assert_eq!([rise(&[(OWNER, None)]), rise(&[(OWNER, Some("a"))]), rise(&[(OWNER, Some("b"))])], [1; 3]);
        });
    }

    fn metadata_is_set_only_under_its_etag_or_under_none(world: &World) {
        world.with_journal(|journal| {
            let stale = journal.create();
            let current = journal.update(Some(stale.etag), &[(OWNER, Some("a"))]).unwrap();

            assert_eq!(journal.update(Some(stale.etag), &[("colour", Some("red"))]), Ok(None));
            assert_eq!(journal.header(), current);

            let updated = journal.update(None, &[("colour", Some("red"))]).unwrap().unwrap();
            assert_eq!(updated.properties, [(OWNER.into(), "a".into()), ("colour".into(), "red".into())].into());
            assert_eq!(refusal(journal.append(stale.fence, b"x")), Code::Fenced);
            assert_eq!(journal.named("missing").update(None, &[]), Ok(None));
        });
    }

    fn a_read_fails_if_the_header_changes_between_its_pages(world: &World) {
        world.with_journal(|journal| {
            let fence = journal.append(journal.create().fence, b"ab").unwrap();
            let header = journal.header().unwrap();
            assert_eq!(journal.page(&header, 0, 1), Ok(b"a".to_vec()));
            journal.append(fence, b"c").unwrap();
            assert_eq!(refusal(journal.page(&header, 1, 1)), Code::Fenced);

            let header = journal.header().unwrap();
            journal.update(None, &[("colour", Some("red"))]).unwrap();
            assert_eq!(refusal(journal.page(&header, 1, 1)), Code::Fenced);
        });
    }

    fn a_repeat_under_the_same_id_gets_the_first_outcome(world: &World) {
        world.with_journal(|journal| {
            let fence = journal.create().fence;
            let first = journal.under("append").append(fence, b"once").unwrap();
            world.reopen();

            assert_eq!(journal.under("append").append(fence, b"once"), Ok(first));
            assert_eq!(journal.content(), b"once");
            assert_eq!(refusal(journal.under("new attempt").append(fence, b"once")), Code::Fenced);
            // The refusal left no receipt, or this would be a mismatch.
            assert_eq!(journal.under("new attempt").delete(first), Ok(Done {}));
            assert_eq!(journal.under("new attempt").delete(first), Ok(Done {}));

            world.advance(minutes(1));
            assert_eq!(refusal(journal.under("append").append(fence, b"once")), Code::Fenced);
        });
    }
);
