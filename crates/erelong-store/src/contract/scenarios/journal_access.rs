//! Only the protected identity reaches journals, and it reaches nothing else.

use erelong_core::journal::{JournalCommand, JournalQuery};

use crate::contract::prelude::*;

scenarios!(
    fn not_even_an_admin_the_owner_or_a_handler_reaches_a_journal(world: &World) {
        world.with_journal(|journal| {
            let before = journal.create();
            let delete = || Command::Journal(JournalCommand::Delete { name: "jobs".into(), fence: before.fence });
            let list = || Query::Journal(JournalQuery::Catalog);

            assert_eq!([world.execute::<Reply>(delete()), world.read(list())].map(refusal), [Code::Forbidden; 2]);
            let handler = Caller::Creator(serde_json::from_value(json!(1)).unwrap());
            for caller in [Caller::Owner, Caller::Upkeep, Caller::Sweep, handler] {
                let codes = [world.execute_as(caller, delete()), world.read_as(caller, list())].map(refusal);
                assert_eq!(codes, [Code::Forbidden; 2], "{caller:?}");
            }

            assert_eq!(journal.header(), Some(before.clone()));
            assert_eq!(journal.delete(before.fence), Ok(Done {}));
        });
    }

    fn the_protected_identity_can_do_nothing_else(world: &World) {
        world.with_journal(|journal| {
            let request = SendRequest { messages: vec![message("smuggled")] };
            for command in [
                Command::Send { queue: world.queue(), request },
                Command::WriteSaga { id: "order".parse().unwrap(), request: SagaWrite::default() },
                Command::SetAdminKey(KeyHash::of("mine now")),
                Command::Journal(JournalCommand::BootstrapIdentity),
            ] {
                assert_eq!(refusal(world.execute_as(Caller::Journal, command)), Code::Forbidden);
            }
            assert_eq!(refusal(world.read_as(Caller::Journal, Query::Clock)), Code::Forbidden);

            assert_eq!(world.queues(10), []);
            assert_eq!(refusal(world.read::<Saga>(Query::Saga { id: "order".parse().unwrap() })), Code::NotFound);
            journal.create();
        });
    }

    fn a_second_bootstrap_changes_nothing(world: &World) {
        world.with_journal(|journal| {
            let before = journal.create();
            let bootstrap = || Command::Journal(JournalCommand::BootstrapIdentity);

            assert_eq!(world.execute(bootstrap()), Ok(Done {}));
            assert_eq!(refusal(world.as_holder_of("a-wrong-key").execute::<Done>(bootstrap())), Code::Unauthenticated);

            assert_eq!(journal.catalog(), [before]);
        });
    }
);
