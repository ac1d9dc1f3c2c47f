//! The other side of a broker: pika for RabbitMQ, and the text protocol for NATS.

mod nats;
pub mod operator;
mod rabbit;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use erelong_testbed::{BrokerTls, Nats, RabbitMq, Server};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

pub use self::nats::Session as NatsSession;
pub use self::rabbit::Pika;
use crate::support::wait_until;

/// A certificate for 127.0.0.1 and its key.
pub static CERTIFICATE: LazyLock<(String, String)> = LazyLock::new(new_certificate);

/// The authority that brokers trust for clients, then a certificate that it has signed, and that one's key.
pub static CLIENT: LazyLock<[String; 3]> = LazyLock::new(new_client);

/// In an id, a property or a header's name, and on NATS in its value too, this is published as the byte 0xFF.
pub const NOT_UTF8: &str = "\u{fffd}";

pub static RABBIT: LazyLock<Server<RabbitMq>> =
    LazyLock::new(|| Server::start(RabbitMq { tls: Some(broker_tls()), ..RabbitMq::default() }));
static NATS: LazyLock<Server<Nats>> = LazyLock::new(|| Server::start(Nats::default()));

pub fn new_certificate() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

pub fn broker_tls() -> BrokerTls {
    BrokerTls { identity: CERTIFICATE.clone(), clients_ca: CLIENT[0].clone() }
}

pub fn new_client() -> [String; 3] {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "clients");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["erelong".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    [authority.pem(), certificate.pem(), key.serialize_pem()]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Amqp,
    Nats,
}

/// A message as the broker has it.
#[derive(Clone, Debug, Default)]
pub struct Letter {
    pub id: Option<String>,
    /// A number is a typed value in AMQP, and so is `{"bytes": TEXT}`.
    pub headers: Value,
    pub body: Vec<u8>,
    /// AMQP's other properties under pika's names, with `routing_key`.
    pub properties: Value,
}

impl Letter {
    pub fn new(id: impl ToString, body: impl Into<Vec<u8>>) -> Self {
        Self { id: Some(id.to_string()), headers: json!({}), body: body.into(), properties: json!({}) }
    }

    pub fn headers(self, headers: Value) -> Self {
        Self { headers, ..self }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

/// A durable queue, or a stream that is a work queue, under a name of its own.
pub struct Topic {
    pub name: String,
    pub port: u16,
    pika: Option<Pika>,
}

impl Topic {
    /// On the broker that tests share.
    pub fn new(kind: Kind) -> Self {
        Self::at(kind, if kind == Kind::Amqp { RABBIT.port() } else { NATS.port() })
    }

    pub fn at(kind: Kind, port: u16) -> Self {
        let topic = Self { name: new_name(), port, pika: (kind == Kind::Amqp).then(|| Pika::start(port)) };
        match &topic.pika {
            Some(pika) => drop(pika.call("queue_declare", json!({"queue": topic.name, "durable": true}))),
            None => NatsSession::open(port).create_work_queue(&topic.name),
        }
        topic
    }

    pub fn kind(&self) -> Kind {
        if self.pika.is_some() { Kind::Amqp } else { Kind::Nats }
    }

    /// An `[[ingress]]` table from this topic into `queue`.
    pub fn ingress(&self, queue: &str) -> String {
        let Self { name, port, .. } = self;
        let source = match self.pika {
            Some(_) => format!("amqp = {{ url = 'amqp://127.0.0.1:{port}', queue = '{name}' }}"),
            None => format!("nats = {{ url = 'nats://127.0.0.1:{port}', stream = '{name}', consumer = '{name}' }}"),
        };
        format!("[[ingress]]\nqueue = '{queue}'\n{source}\n")
    }

    /// An `[[outbox]]` table from `queue` to this topic.
    pub fn outbox(&self, queue: &str) -> String {
        let Self { name, port, .. } = self;
        let destination = match self.pika {
            Some(_) => format!("amqp = {{ url = 'amqp://127.0.0.1:{port}', exchange = '', routing_key = '{name}' }}"),
            None => format!("nats = {{ url = 'nats://127.0.0.1:{port}', subject = '{name}' }}"),
        };
        format!("[[outbox]]\nqueue = '{queue}'\n{destination}\n")
    }

    /// Returns once the broker has confirmed them.
    pub fn publish(&self, letters: impl IntoIterator<Item = Letter>) {
        match &self.pika {
            Some(pika) => pika.publish("", &self.name, letters),
            None => NatsSession::open(self.port).publish(&self.name, letters),
        }
    }

    /// Takes what is there now.
    pub fn take_all(&self) -> Vec<Letter> {
        match &self.pika {
            Some(pika) => pika.take_all(&self.name),
            None => NatsSession::open(self.port).take_all(&self.name),
        }
    }

    /// Waits until it has taken `count`, and checks that no more came with them.
    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<Letter> {
        let mut letters = Vec::new();
        wait_until("messages at the broker", || {
            letters.extend(self.take_all());
            letters.len() >= count
        });
        assert_eq!(letters.len(), count, "{letters:?}");
        letters
    }

    /// Waits until the broker holds just `count` messages. Stop Erelong first: RabbitMQ does not count those that a
    /// consumer has yet to acknowledge.
    #[track_caller]
    pub fn wait_until_it_holds(&self, count: u64) {
        wait_until(&format!("the broker to hold {count}"), || match &self.pika {
            Some(pika) => pika.call("depth", json!({"queue": self.name})) == json!({"messages": count, "consumers": 0}),
            None => {
                NatsSession::open(self.port).api(&format!("STREAM.INFO.{}", self.name), json!({}))["state"]["messages"]
                    == count
            }
        });
    }
}

pub fn new_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("topic-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}
