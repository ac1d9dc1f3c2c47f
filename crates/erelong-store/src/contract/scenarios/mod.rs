//! The scenarios, one topic a file.
//!
//! To add a scenario, write it inside its file's `scenarios!(…)`. To add a topic, name its file in both lists below.

pub mod callers;
pub mod clock;
pub mod commits;
pub mod concurrency;
pub mod edits;
pub mod expiry;
pub mod flow;
pub mod forecasts;
pub mod grants;
pub mod group_edits;
pub mod groups;
pub mod ingress;
pub mod journal_access;
pub mod journal_limits;
pub mod journals;
pub mod keys;
pub mod leading;
pub mod leases;
pub mod limits;
pub mod listing;
pub mod model;
pub mod order;
pub mod overview;
pub mod principals;
pub mod purge;
pub mod queues;
pub mod receipts;
pub mod redrive;
pub mod replace;
pub mod retention;
pub mod retries;
pub mod revocation;
pub mod saga_blocks;
pub mod saga_lists;
pub mod saga_sweep;
pub mod saga_timeouts;
pub mod sagas;
pub mod schedule_runs;
pub mod schedules;
pub mod tokens;
pub mod values;
pub mod visibility;
pub mod volume;
pub mod waiting;

/// Defines a file's scenarios, and a macro that lists them for `topics!`.
///
/// Call it with round brackets: rustfmt leaves the inside of curly ones alone.
macro_rules! scenarios {
    ($($(#[$attribute:meta])* fn $name:ident($world:ident: &World) $body:block)*) => {
        $($(#[$attribute])* pub fn $name($world: &World) $body)*

        macro_rules! export_tests {
            ($topic:ident) => {
                #[doc(hidden)]
                #[macro_export]
                macro_rules! $topic {
                    ($marker:meta) => {$(
                        #[test]
                        #[$marker]
                        fn $name() {
                            $crate::contract::scenarios::$topic::$name(&super::new_world());
                        }
                    )*};
                }
            };
        }
        pub(super) use export_tests;
    };
}
pub(super) use scenarios;

macro_rules! topics {
    ($($topic:ident,)*) => {
        $($topic::export_tests!($topic);)*

        /// Expands to a module for each topic of the [contract suite](crate::contract), with a test for each scenario.
        ///
        /// The argument is an expression that makes a [`Fixture`](crate::contract::Fixture).
        /// Each test evaluates it anew. An attribute before it, such as `#[ignore]`, goes on each test.
        #[macro_export]
        macro_rules! contract_tests {
            (#[$marker:meta] $fixture:expr) => {
                fn new_world() -> $crate::contract::World {
                    $crate::contract::World::new(|| ::std::boxed::Box::new($fixture))
                }

                $(mod $topic {
                    $crate::$topic!($marker);
                })*
            };
            ($fixture:expr) => {
                $crate::contract_tests!(#[cfg(test)] $fixture);
            };
        }
    };
}

topics! {
    callers,
    clock,
    commits,
    concurrency,
    edits,
    expiry,
    flow,
    forecasts,
    journal_access,
    journal_limits,
    journals,
    grants,
    group_edits,
    groups,
    ingress,
    keys,
    leases,
    leading,
    limits,
    listing,
    model,
    order,
    overview,
    principals,
    purge,
    queues,
    receipts,
    redrive,
    replace,
    retention,
    retries,
    saga_blocks,
    saga_lists,
    saga_sweep,
    saga_timeouts,
    sagas,
    schedule_runs,
    schedules,
    revocation,
    tokens,
    values,
    visibility,
    volume,
    waiting,
}
