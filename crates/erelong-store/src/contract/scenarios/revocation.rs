//! A right that is taken away is gone from the next command on.

use crate::contract::prelude::*;

scenarios!(
    fn a_revoked_key_fails_at_once_and_its_sibling_works(world: &World) {
        let sibling = world.as_principal("shop", &["send:mail", "read:mail"]);
        let new = world.create_key("shop").unwrap();
        let revoked = world.as_holder_of(&new.key);
        let id = revoked.under("once").send(message("first"));

        world.revoke_key("shop", &new.id).unwrap();

        assert_eq!(refusal(revoked.try_send([message("second")])), Code::Unauthenticated);
        assert_eq!(refusal(revoked.under("once").try_send([message("first")])), Code::Unauthenticated);
        world.reopen();
        assert_eq!(refusal(revoked.try_show(id)), Code::Unauthenticated);
        assert_eq!(sibling.under("once").send(message("first")), id);
    }

    fn a_replay_is_authorized_again(world: &World) {
        let shop = world.as_principal("shop", &["send:mail"]).under("once");
        let id = shop.send(message("first"));

        world.set_grants("shop", &[]).unwrap();
        assert_eq!(refusal(shop.try_send([message("first")])), Code::Forbidden);

        world.set_grants("shop", &["send:*"]).unwrap();
        assert_eq!(shop.send(message("first")), id);
    }

    fn principals_do_not_share_receipts(world: &World) {
        let [one, other] = ["one", "other"].map(|name| world.as_principal(name, &["send:mail"]).under("once"));

        assert_ne!(one.send(message("same")), other.send(message("same")));
    }

    fn a_token_is_no_use_without_the_grant_and_its_message_comes_back(world: &World) {
        let worker = world.as_principal("worker", &["lease:mail"]);
        let id = world.send(message("work"));
        let leased = worker.lease_for(secs(10));

        world.set_grants("worker", &["read:mail"]).unwrap();

        assert_eq!([worker.complete(&leased), worker.extend(&leased, hours(1))], [Err(Code::Forbidden); 2]);
        world.advance(secs(10));
        assert_eq!(world.lease_one().id, id);
    }

    fn each_kind_of_revocation_ends_its_waiting_leases_and_no_others(world: &World) {
        let names = ["keyless", "stripped", "deleted", "changed"];
        let [keyless, stripped, deleted, changed] = names.map(|name| world.as_principal(name, &["lease:mail"]).wait());

        world.revoke_key("keyless", &world.principal("keyless").unwrap().keys[0].id).unwrap();
        assert_eq!(refusal(keyless.finish()), Code::Unauthenticated);
        world.set_grants("stripped", &["lease:other"]).unwrap();
        assert_eq!(refusal(stripped.finish()), Code::Forbidden);
        world.delete_principal("deleted").unwrap();
        assert_eq!(refusal(deleted.finish()), Code::Unauthenticated);
        world.set_grants("changed", &["lease:*"]).unwrap();
        assert!(changed.is_waiting());

        let id = world.send(message("work"));
        let leased = changed.message();
        assert_eq!((leased.id, leased.attempts), (id, 1));
    }
);
