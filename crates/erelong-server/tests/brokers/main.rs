//! Ingress and dispatch through the real binary, with real brokers, and clients at the far end that share no code
//! with it.

#[path = "../support/mod.rs"]
mod support;

/// Makes a test on RabbitMQ and a test on NATS of each function, which takes the [`far_end::Kind`].
macro_rules! on_each_broker {
    ($($promise:ident),* $(,)?) => {$(
        mod $promise {
            #[test]
            #[ignore = "needs RabbitMQ; run scripts/test"]
            fn amqp() {
                super::$promise($crate::far_end::Kind::Amqp);
            }

            #[test]
            #[ignore = "needs NATS; run scripts/test"]
            fn nats() {
                super::$promise($crate::far_end::Kind::Nats);
            }
        }
    )*};
}

mod amqp;
mod config;
mod connecting;
mod docs;
mod far_end;
mod http_ingress;
mod ingress;
mod kills;
mod nats;
mod outbox;
mod queue;
mod relay;
mod stores;
mod unreadable;
mod visibility;
mod webhooks;
