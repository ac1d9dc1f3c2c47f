//! Admins create, change and delete principals, and can never lock themselves out.

use erelong_core::limits::{API_KEYS_MAX, GRANTS_MAX};

use crate::contract::prelude::*;

fn refs(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

scenarios!(
    fn a_new_store_has_one_principal_named_admin(world: &World) {
        let admin = world.principal("admin").unwrap();

        assert_eq!((json!(admin.grants), admin.keys.len()), (json!(["admin"]), 1));
        assert_eq!(world.principal_pages(10).unwrap(), [["admin"]]);
    }

    fn setting_grants_replaces_them_all_and_keeps_the_keys(world: &World) {
        let created = world.set_grants("shop", &["send:mail", "metrics", "send:mail"]).unwrap();
        assert_eq!(json!(created), json!({"name": "shop", "grants": ["send:mail", "metrics"], "keys": []}));
        let keys = [(); 2].map(|()| world.create_key("shop").unwrap());

        let changed = world.set_grants("shop", &["lease:mail"]).unwrap();
        world.reopen();

        let key_ids = json!([{"id": keys[0].id}, {"id": keys[1].id}]);
        assert_eq!(json!(changed), json!({"name": "shop", "grants": ["lease:mail"], "keys": key_ids}));
        assert_eq!(world.principal("shop"), Ok(changed));
        for shop in keys.map(|new| world.as_holder_of(&new.key)) {
            assert_eq!(refusal(shop.try_send([message("no")])), Code::Forbidden);
            assert_eq!(shop.lease(1), []);
        }
    }

    fn a_principal_created_again_has_no_old_keys_or_receipts(world: &World) {
        let old = world.as_principal("shop", &["send:mail"]);
        let first = old.under("once").send(message("first"));
        let before = world.principal("shop");

        assert_eq!(world.delete_principal("shop"), before);
        assert_eq!(refusal(world.principal("shop")), Code::NotFound);
        let new = world.as_principal("shop", &["send:mail"]);

        assert_eq!(refusal(old.try_send([message("no")])), Code::Unauthenticated);
        assert_ne!(new.under("once").send(message("first")), first);
    }

    fn a_missing_principal_or_key_is_not_found(world: &World) {
        world.set_grants("shop", &[]).unwrap();
        let (revoked, kept) = (world.create_key("shop").unwrap().id, world.create_key("shop").unwrap().id);
        world.revoke_key("shop", &revoked).unwrap();

        assert_eq!(refusal(world.create_key("nobody")), Code::NotFound);
        assert_eq!(refusal(world.delete_principal("nobody")), Code::NotFound);
        assert_eq!(refusal(world.revoke_key("nobody", &kept)), Code::NotFound);
        assert_eq!(refusal(world.revoke_key("admin", &kept)), Code::NotFound);
        assert_eq!(refusal(world.revoke_key("shop", &revoked)), Code::NotFound);

        assert_eq!(world.principal("shop").unwrap().keys, [KeyInfo { id: kept }]);
        assert_eq!(world.principal_pages(10).unwrap(), [["admin", "shop"]]);
    }

    fn the_last_admin_with_a_key_cannot_be_deleted_stripped_or_left_keyless(world: &World) {
        world.set_grants("keyless", &["admin"]).unwrap();
        world.as_principal("mighty", &["manage:*", "read:*"]);
        let admin = world.principal("admin").unwrap();

        assert_eq!(refusal(world.delete_principal("admin")), Code::LastAdmin);
        assert_eq!(refusal(world.set_grants("admin", &["manage:*"])), Code::LastAdmin);
        assert_eq!(refusal(world.revoke_key("admin", &admin.keys[0].id)), Code::LastAdmin);

        assert_eq!(world.principal("admin"), Ok(admin));
        world.set_grants("admin", &["metrics", "admin"]).unwrap();
        world.delete_principal("keyless").unwrap();
    }

    fn an_admin_can_rotate_its_key_and_hand_over_to_another(world: &World) {
        let old = world.principal("admin").unwrap().keys.remove(0).id;
        let rotated = world.as_holder_of(&world.create_key("admin").unwrap().key);
        rotated.revoke_key("admin", &old).unwrap();

        let ops = rotated.as_principal("ops", &["admin"]);
        rotated.delete_principal("admin").unwrap();
        world.reopen();

        assert_eq!([world, &rotated].map(|old| refusal(old.principal("ops"))), [Code::Unauthenticated; 2]);
        assert_eq!(ops.principal_pages(10).unwrap(), [["ops"]]);
        assert_eq!(refusal(ops.delete_principal("ops")), Code::LastAdmin);
    }

    fn of_admins_who_all_step_down_at_once_one_remains(world: &World) {
        let names = ["a", "b", "c", "d"];
        let admins = names.map(|name| world.as_principal(name, &["admin"]));
        world.delete_principal("admin").unwrap();

        let results = world.at_once(4, |index| admins[index].delete_principal(names[index]));

        let refused: Vec<_> = results.into_iter().filter_map(|result| Some(result.err()?.code)).collect();
        assert_eq!(refused, [Code::LastAdmin]);
    }

    fn principals_are_listed_by_name_in_pages(world: &World) {
        for name in ["z", "B", "shop.eu", "0", "shop"] {
            world.set_grants(name, &[]).unwrap();
        }

        assert_eq!(world.principal_pages(2).unwrap(), [["0", "B"], ["admin", "shop"], ["shop.eu", "z"]]);
        assert_eq!(refusal(world.principal_pages(1001)), Code::InvalidRequest);
    }

    fn a_page_of_large_principals_ends_early_and_loses_none(world: &World) {
        let grants: Vec<_> = (0..GRANTS_MAX).map(|n| format!("send:q{n}")).collect();
        let names: Vec<_> = (10..50).map(|n| format!("p{n}")).collect();
        names.iter().for_each(|name| drop(world.set_grants(name, &refs(&grants)).unwrap()));

        let pages = world.principal_pages(1000).unwrap();

        assert!(pages.len() > 1);
        assert_eq!(pages.concat()[1..], names);
    }

    fn grants_and_keys_past_their_limits_are_refused(world: &World) {
        let many: Vec<_> = (0..=GRANTS_MAX).map(|n| format!("send:q{n}")).collect();
        let long: Vec<_> = (0..33).map(|n| format!("saga:{n:0507}")).collect();
        world.set_grants("shop", &refs(&long[1..])).unwrap();
        world.set_grants("shop", &refs(&many[1..])).unwrap();
        (0..API_KEYS_MAX).for_each(|_| drop(world.create_key("shop").unwrap()));
        let full = world.principal("shop");

        assert_eq!(refusal(world.set_grants("shop", &refs(&many))), Code::InvalidRequest);
        assert_eq!(refusal(world.set_grants("shop", &refs(&long))), Code::TooLarge);
        assert_eq!(refusal(world.create_key("shop")), Code::InvalidRequest);

        assert_eq!(world.principal("shop"), full);
    }
);
