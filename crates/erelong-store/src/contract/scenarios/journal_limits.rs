//! Journals at their limits.

use crate::contract::prelude::*;

const MIB: usize = 1 << 20;

scenarios!(
    fn a_journal_holds_two_mebibytes_and_not_a_byte_more(world: &World) {
        world.with_journal(|journal| {
            let fence = journal.append(journal.create().fence, b"kept").unwrap();

            assert_eq!(refusal(journal.replace(fence, &vec![7; 2 * MIB + 1])), Code::JournalFull);
            assert_eq!(refusal(journal.append(fence, &vec![7; 2 * MIB - 3])), Code::JournalFull);
            assert_eq!(journal.content(), b"kept");

            let fence = journal.append(fence, &vec![7; 2 * MIB - 4]).unwrap();
            assert_eq!(refusal(journal.append(fence, b"x")), Code::JournalFull);
            assert_eq!(journal.content().len(), 2 * MIB);
            journal.replace(fence, b"small").unwrap();
            assert_eq!(journal.content(), b"small");
        });
    }

    fn all_32_journals_are_listed_and_a_deletion_makes_room(world: &World) {
        world.with_journal(|journal| {
            let created: Vec<_> = (10..42).map(|number| journal.named(number).create()).collect();

            assert_eq!(refusal(journal.try_create(&[])), Code::JournalFull);
            assert_eq!((journal.header(), &journal.catalog()), (None, &created));
            assert_eq!(journal.named(10).create(), created[0]);

            journal.named(10).delete(created[0].fence).unwrap();
            journal.create();
            assert_eq!(journal.catalog().len(), 32);
        });
    }

    fn text_one_byte_over_its_limit_is_refused(world: &World) {
        world.with_journal(|journal| {
            let longest = "é".repeat(256);
            let over = format!("{longest}x");
            let before = journal.named(&longest).try_create(&[(&longest, &longest)]).unwrap();

            let codes = [
                refusal(journal.named(&over).try_create(&[])),
                refusal(journal.try_create(&[(&over, "")])),
                refusal(journal.try_create(&[("key", &over)])),
                refusal(journal.named(&longest).update(None, &[("fine", Some("")), (&over, Some(""))])),
                refusal(journal.named(&longest).update(None, &[("fine", Some("")), ("key", Some(&over))])),
            ];

            assert_eq!((codes, journal.catalog()), ([Code::TooLarge; 5], vec![before]));
        });
    }

    fn metadata_is_limited_as_stored_and_not_as_sent(world: &World) {
        world.with_journal(|journal| {
            let (keys, value): (Vec<_>, _) = ((10..74).map(|key| key.to_string()).collect(), "v".repeat(126));
            let full: Vec<_> = keys.iter().map(|key| (key.as_str(), value.as_str())).collect();
            let before = journal.try_create(&full).unwrap();

            assert_eq!(refusal(journal.update(None, &[("10", Some(&"v".repeat(127)))])), Code::TooLarge);
            assert_eq!(refusal(journal.update(None, &[("10", Some("")), ("65th", Some(""))])), Code::TooLarge);
            assert_eq!(journal.header(), Some(before));
            assert!(journal.update(None, &[("10", None), ("74", Some(&value))]).unwrap().is_some());
        });
    }

    fn a_journal_needs_a_name(world: &World) {
        world.with_journal(|journal| {
            assert_eq!((refusal(journal.named("").try_create(&[])), journal.catalog()), (Code::InvalidRequest, vec![]));
        });
    }
);
