//! A call of one of the schema's functions.
//!
//! No statement is prepared, since a pooler may give each transaction another session. The functions keep their own
//! plans, and a call of one costs little to parse.

use std::error::Error;
use std::fmt::Write;

use bytes::{Bytes, BytesMut};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

pub(super) struct Call {
    pub sql: String,
    arguments: Vec<(Box<dyn ToSql + Sync>, Type)>,
}

impl Call {
    pub fn statement(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), arguments: Vec::new() }
    }

    pub fn function(name: &str) -> Self {
        Self::statement(format!("select * from erelong.{name}()"))
    }

    /// Adds the function's next argument.
    pub fn with<A: Argument>(mut self, argument: A) -> Self {
        self.sql.pop();
        let separator = if self.arguments.is_empty() { "" } else { "," };
        self.arguments.push((Box::new(argument), A::TYPE));
        _ = write!(self.sql, "{separator}${})", self.arguments.len());
        self
    }

    pub fn arguments(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.arguments.iter().map(|(value, kind)| (&**value, kind.clone())).collect()
    }
}

pub(super) trait Argument: ToSql + Sync + 'static {
    const TYPE: Type;
}

macro_rules! arguments {
    ($($rust:ty: $single:ident $array:ident,)*) => {$(
        impl Argument for $rust {
            const TYPE: Type = Type::$single;
        }
        impl Argument for Option<$rust> {
            const TYPE: Type = Type::$single;
        }
        impl Argument for Vec<$rust> {
            const TYPE: Type = Type::$array;
        }
        impl Argument for Option<Vec<$rust>> {
            const TYPE: Type = Type::$array;
        }
        impl Argument for Vec<Option<$rust>> {
            const TYPE: Type = Type::$array;
        }
    )*};
}

arguments! {
    bool: BOOL BOOL_ARRAY,
    i16: INT2 INT2_ARRAY,
    i32: INT4 INT4_ARRAY,
    i64: INT8 INT8_ARRAY,
    String: TEXT TEXT_ARRAY,
    Blob: BYTEA BYTEA_ARRAY,
}

/// Bytes that are passed without a copy of their own.
#[derive(Debug)]
pub(super) struct Blob(pub Bytes);

impl Blob {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }
}

impl ToSql for Blob {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(kind: &Type) -> bool {
        *kind == Type::BYTEA
    }

    to_sql_checked!();
}
