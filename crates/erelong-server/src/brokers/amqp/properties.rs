//! AMQP's properties and typed headers, as text headers and back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use erelong::Failure;
use erelong::transport::{Incoming, Outgoing, header};
use erelong_core::quote;
use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::types::generation::gen_field_table;
use lapin::types::parsing::parse_field_table;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use serde_json::Value;

use super::mending::UNREADABLE;
use super::short;

pub const ROUTING_KEY: &str = "amqp-routing-key";
const MESSAGE_ID: &str = "amqp-message-id";
/// The headers that were not text, as an AMQP table in base64, so that they can go out with their types.
pub const TYPED_HEADERS: &str = "amqp-typed-headers";
/// These speak to the broker. RabbitMQ would route by the first two, and counts with the last.
const BROKERS_OWN: [&str; 3] = ["CC", "BCC", "x-delivery-count"];
const PERSISTENT: u8 = 2;

/// A property, with the header that stores it.
struct Property {
    header: &'static str,
    get: fn(&BasicProperties) -> Option<String>,
    set: fn(BasicProperties, &str) -> Option<BasicProperties>,
}

macro_rules! property {
    ($header:expr, $get:ident, $set:ident, $read:expr) => {
        Property {
            header: $header,
            get: |properties| properties.$get().as_ref().map(ToString::to_string),
            set: |properties, text| Some(properties.$set($read(text)?)),
        }
    };
}

/// `user_id` is left out, since the broker accepts only the name that the publisher logged in with.
const PROPERTIES: [Property; 8] = [
    property!(MESSAGE_ID, message_id, with_message_id, short),
    property!("amqp-app-id", app_id, with_app_id, short),
    property!("amqp-content-encoding", content_encoding, with_content_encoding, short),
    property!("amqp-expiration", expiration, with_expiration, short),
    property!("amqp-priority", priority, with_priority, |text: &str| text.parse().ok()),
    property!("amqp-reply-to", reply_to, with_reply_to, short),
    property!("amqp-timestamp", timestamp, with_timestamp, |text: &str| text.parse().ok()),
    property!("amqp-type", kind, with_type, short),
];

pub fn incoming(delivery: Delivery) -> Incoming {
    let Delivery { data, properties, routing_key, .. } = delivery;
    let mut incoming = Incoming::new(data);
    if properties.headers().as_ref().is_some_and(|headers| headers.contains_key(UNREADABLE)) {
        // One of them may have given a time.
        let reason =
            format!("they are malformed or nested too deeply, and are kept in {UNREADABLE}; mend their publisher");
        incoming = incoming.unreadable(reason);
    }
    incoming.id = properties.message_id().as_ref().map(ToString::to_string);
    let headers = &mut incoming.headers;

    let mut typed = FieldTable::default();
    for (name, value) in properties.headers().iter().flatten().filter(|(name, _)| is_application(name.as_str())) {
        let is_text = matches!(value, AMQPValue::LongString(bytes) if str::from_utf8(bytes.as_bytes()).is_ok());
        if !is_text && name.as_str() != UNREADABLE && header::known(name.as_str()).is_none() {
            typed.insert(name.clone(), value.clone());
        }
        headers.push((name.to_string(), text_of(value)));
    }
    if !typed.inner().is_empty()
        && let Ok(written) = gen_field_table(&typed)(Vec::new().into())
    {
        headers.push((TYPED_HEADERS.into(), STANDARD.encode(written.into_inner().0)));
    }

    let given = |headers: &[(String, String)], name| {
        headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
    };
    for (name, value) in
        [(header::CONTENT_TYPE, properties.content_type()), (header::CORRELATION_ID, properties.correlation_id())]
    {
        if let Some(value) = value.as_ref().filter(|_| given(headers, name).is_none()) {
            headers.push((name.into(), value.to_string()));
        }
    }
    let implied_id = given(headers, header::MESSAGE_ID);
    for Property { header, get, .. } in PROPERTIES {
        let value = get(&properties).filter(|value| header != MESSAGE_ID || Some(value) != implied_id.as_ref());
        headers.extend(value.map(|value| (header.into(), value)));
    }
    if !routing_key.is_empty() {
        headers.push((ROUTING_KEY.into(), routing_key.into()));
    }
    incoming
}

pub fn outgoing(message: &Outgoing) -> Result<BasicProperties, Failure> {
    let id = short(message.id()).unwrap_or_else(|| message.guid.as_str().into());
    let mut properties = BasicProperties::default().with_delivery_mode(PERSISTENT).with_message_id(id);
    let typed = message.headers.get(TYPED_HEADERS).map(|text| typed_headers(text).ok_or_else(|| unfit(TYPED_HEADERS)));
    let typed = typed.transpose()?.unwrap_or_default();

    let mut table = FieldTable::default();
    for (name, text) in message.headers.iter() {
        if let Some(property) = PROPERTIES.iter().find(|property| property.header == name) {
            properties = (property.set)(properties, text).ok_or_else(|| unfit(name))?;
        } else if is_application(name) {
            let value = typed.inner().get(name.as_str()).filter(|value| text_of(value) == *text).cloned();
            let value = value.unwrap_or_else(|| AMQPValue::LongString(text.as_str().into()));
            table.insert(short(name).ok_or_else(|| unfit(name))?, value);
        }
    }
    let as_property = |name| message.headers.get(name).and_then(|text| short(text));
    if let Some(content_type) = as_property(header::CONTENT_TYPE) {
        properties = properties.with_content_type(content_type);
    }
    if let Some(correlation_id) = as_property(header::CORRELATION_ID) {
        properties = properties.with_correlation_id(correlation_id);
    }
    Ok(properties.with_headers(table))
}

/// The routing key that a message came in with.
pub fn routing_key(message: &Outgoing) -> Result<ShortString, Failure> {
    short(message.headers.get(ROUTING_KEY).map_or("", String::as_str)).ok_or_else(|| unfit(ROUTING_KEY))
}

fn is_application(name: &str) -> bool {
    let is_ours = matches!(name, ROUTING_KEY | TYPED_HEADERS) || PROPERTIES.iter().any(|it| it.header == name);
    !is_ours && !BROKERS_OWN.contains(&name)
}

fn unfit(name: &str) -> Failure {
    Failure::give_up(format_args!("AMQP cannot carry the header {}; it is too long or malformed", quote(name)))
}

fn typed_headers(text: &str) -> Option<FieldTable> {
    parse_field_table(&STANDARD.decode(text).ok()?[..]).ok().map(|(_, table)| table)
}

/// Bytes that are not UTF-8 are written in base64, and arrays and tables as JSON.
fn text_of(value: &AMQPValue) -> String {
    match json_of(value) {
        Value::String(text) => text,
        Value::Null => String::new(),
        // JSON would give a whole number a decimal point, or an exponent.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

fn json_of(value: &AMQPValue) -> Value {
    let text = |bytes| str::from_utf8(bytes).map_or_else(|_| STANDARD.encode(bytes).into(), Value::from);
    let real = |number: f64| if number.is_finite() { number.into() } else { number.to_string().into() };
    match value {
        AMQPValue::Void => Value::Null,
        AMQPValue::Boolean(value) => (*value).into(),
        AMQPValue::ShortShortInt(number) => (*number).into(),
        AMQPValue::ShortShortUInt(number) => (*number).into(),
        AMQPValue::ShortInt(number) => (*number).into(),
        AMQPValue::ShortUInt(number) => (*number).into(),
        AMQPValue::LongInt(number) => (*number).into(),
        AMQPValue::LongUInt(number) => (*number).into(),
        AMQPValue::LongLongInt(number) => (*number).into(),
        AMQPValue::Timestamp(seconds) => (*seconds).into(),
        AMQPValue::Float(number) => real((*number).into()),
        AMQPValue::Double(number) => real(*number),
        AMQPValue::DecimalValue(it) => real(f64::from(it.value.cast_signed()) / 10f64.powi(it.scale.into())),
        AMQPValue::ShortString(text) => text.as_str().into(),
        AMQPValue::LongString(bytes) => text(bytes.as_bytes()),
        AMQPValue::ByteArray(bytes) => text(bytes.as_slice()),
        AMQPValue::FieldArray(values) => values.into_iter().map(json_of).collect(),
        AMQPValue::FieldTable(table) => {
            table.into_iter().map(|(name, value)| (name.as_str(), json_of(value))).collect()
        }
    }
}
