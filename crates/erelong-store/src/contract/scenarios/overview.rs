//! Summaries of queues.

use crate::contract::prelude::*;

fn page(world: &World, prefix: Option<&str>, limit: u32, cursor: Option<String>) -> Overview {
    let prefix = prefix.map(|prefix| prefix.parse().unwrap());
    world.read(Query::Overview { prefix, paging: Paging { limit, cursor } }).unwrap()
}

fn overview(world: &World) -> Overview {
    page(world, None, 1000, None)
}

fn names(overview: &Overview) -> Vec<&str> {
    overview.queues.iter().map(|queue| queue.info.name.as_str()).collect()
}

scenarios!(
    fn troubled_queues_come_first_and_the_worst_of_them_lead(world: &World) {
        world.on("a-well").put(Scheduled, message("later"));
        world.on("b-dead").put(Dead, message("broken"));
        world.on("c-late").put(Ready, message("waiting"));
        world.on("d-full").configure(json!({"max_pending": 1}));
        world.on("d-full").put(Dead, message("broken"));
        world.on("d-full").put(Scheduled, message("later"));

        world.advance(almost(minutes(1)));
        assert_eq!(names(&overview(world)), ["d-full", "b-dead", "a-well", "c-late"]);

        world.advance(TICK);
        let all = overview(world);
        assert_eq!(names(&all), ["d-full", "c-late", "b-dead", "a-well"]);
        let troubles = Vec::from_iter(all.queues.iter().map(|queue| &queue.troubles[..]));
        assert_eq!(troubles, [&[Trouble::Full, Trouble::Dead][..], &[Trouble::Late], &[Trouble::Dead], &[]]);
        assert_eq!((all.covered, all.troubled), (4, 3));
        assert_eq!(all.counts, counts([(Scheduled, 2), (Ready, 1), (Dead, 2)]));
        assert_eq!(Ok(&all.queues[1].info), world.on("c-late").info().as_ref());
    }

    fn an_overview_shows_fifty_queues_and_sums_up_its_whole_page(world: &World) {
        let name = |number: usize| format!("q{number:02}");
        world.at_once(6, |thread| (0..10).for_each(|q| _ = world.on(&name(thread * 10 + q)).send(message("work"))));
        world.on("r").put(Dead, message("broken"));

        let all = overview(world);
        assert_eq!((all.covered, all.counts.ready, all.totals.sent, &all.next), (61, 60, 61, &None));
        assert_eq!(names(&all), Vec::from_iter(["r".into()].into_iter().chain((0..49).map(name))));

        let first = page(world, Some("q1"), 7, None);
        let last = page(world, Some("q1"), 7, first.next.clone());
        assert_eq!(names(&first), Vec::from_iter((10..17).map(name)));
        assert_eq!((names(&last), &last.next), (vec!["q17", "q18", "q19"], &None));
        assert_eq!(page(world, Some("p"), 7, None), Overview::default());
    }

    fn totals_outlast_retention_purges_and_reopening_but_not_their_queue(world: &World) {
        world.put_one_of_each();
        let totals = Totals { sent: 6, completed: 1 };
        assert_eq!(overview(world).totals, totals);

        world.advance(days(1));
        assert_eq!((world.counts().completed, overview(world).totals), (0, totals));
        assert_eq!(world.purge(json!({"all": true})), Ok(4));
        world.reopen();
        assert_eq!(overview(world).queues[0].totals, totals);

        world.delete_queue().unwrap();
        world.put(Completed, message("again"));
        assert_eq!(overview(world).totals, Totals { sent: 1, completed: 1 });
    }

    fn an_overview_tells_nothing_of_queues_without_a_grant(world: &World) {
        let shop = world.as_principal("shop", &["send:b"]);
        world.on("b").send(message("work"));
        let before = page(&shop, None, 1, None);

        world.on("a").put(Dead, message("secret"));
        world.on("b.secret").put(Dead, message("secret"));

        assert_eq!((names(&before), before.totals.sent), (vec!["b"], 1));
        assert_eq!((page(&shop, None, 1, None), page(&shop, Some("b"), 1, None)), (before.clone(), before));
        assert_eq!(page(&shop, Some("a"), 1, None), Overview::default());
    }

    fn a_caller_can_ask_who_it_is(world: &World) {
        let shop = world.as_principal("shop", &["send:b", "saga:*"]);

        let me: Whoami = shop.read(Query::Whoami).unwrap();

        assert_eq!(json!(me), json!({"name": "shop", "grants": ["send:b", "saga:*"]}));
        assert_eq!(refusal(world.as_holder_of("no such key").read::<Whoami>(Query::Whoami)), Code::Unauthenticated);
    }
);
