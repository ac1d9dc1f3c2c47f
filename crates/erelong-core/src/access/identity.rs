//! Who is behind a request, and what they may do.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::grant::{Action, Grant, Pattern};
use super::principal::StoredPrincipal;
use crate::tables::ReadTables;
use crate::{Code, Error, Name, Result, quote};

/// An identity's number, which is never reused: a principal that is deleted and created again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Actor(pub u64);

impl Actor {
    /// The program that opened the store.
    pub const OWNER: Self = Self(0);
    /// The engine's own callers.
    pub const ENGINE: Self = Self(u64::MAX);
}

/// A caller's number, name and rights, as of the command that is being applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub actor: Actor,
    name: Cow<'static, str>,
    /// A grant a line. Every request loads this, so it is one allocation and needs no parsing.
    grants: Cow<'static, str>,
}

impl Identity {
    /// The program that opened the store. No principal can have a colon in its name.
    pub const OWNER: Self =
        Self { actor: Actor::OWNER, name: Cow::Borrowed("erelong:owner"), grants: Cow::Borrowed(Grant::ADMIN) };
    /// The engine's own callers hold no grants: the table of callers names each thing they may do.
    pub const ENGINE: Self =
        Self { actor: Actor::ENGINE, name: Cow::Borrowed("erelong:engine"), grants: Cow::Borrowed("") };

    pub(super) fn new(actor: Actor, name: &Name) -> Self {
        Self { actor, name: name.to_string().into(), grants: "".into() }
    }

    /// The identity with this number as it is now, unless it was deleted.
    pub async fn load(tables: &mut impl ReadTables, actor: Actor) -> Result<Option<Self>> {
        if actor == Actor::OWNER {
            return Ok(Some(Self::OWNER));
        }
        Ok(StoredPrincipal::load(tables, actor).await?.map(|principal| principal.identity))
    }

    /// The identity with this number as it is now. One that was deleted is left with no rights.
    pub(super) async fn remains_of(tables: &mut impl ReadTables, actor: Actor) -> Result<Self> {
        Ok(Self::load(tables, actor).await?.unwrap_or(Self { actor, ..Self::ENGINE }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn grants(&self) -> Vec<Grant> {
        self.grants.lines().map(|line| Grant(line.into())).collect()
    }

    /// Replaces the grants, keeping their order and dropping repeats.
    pub fn set_grants(&mut self, grants: &[Grant]) {
        let distinct = grants.iter().enumerate().filter(|&(index, grant)| !grants[..index].contains(grant));
        self.grants = distinct.map(|(_, grant)| grant.as_str()).collect::<Vec<_>>().join("\n").into();
    }

    pub fn is_admin(&self) -> bool {
        self.grants.lines().any(|grant| grant == Grant::ADMIN)
    }

    pub fn may_read_metrics(&self) -> bool {
        self.grants.lines().any(|grant| matches!(grant, Grant::ADMIN | Grant::METRICS))
    }

    /// Whether it may do `action` to the queue, saga or schedule called `subject`.
    pub fn may(&self, action: Action, subject: &str) -> bool {
        self.patterns(action).any(|pattern| pattern.matches(subject))
    }

    /// Refuses unless it [`may`](Self::may).
    pub fn require(&self, action: Action, subject: &str) -> Result<()> {
        if self.may(action, subject) {
            return Ok(());
        }
        Err(self.lacks(&format!("the grant {}", quote(&format!("{}{subject}", action.prefix())))))
    }

    pub(super) fn lacks(&self, what: &str) -> Error {
        Code::Forbidden.because(format!("principal {} needs {what} for this; ask an admin to add it", self.name))
    }

    /// All to which it may do any of `actions`.
    pub fn scope(&self, actions: &[Action]) -> Scope<'_> {
        Scope(actions.iter().flat_map(|&action| self.patterns(action)).collect())
    }

    fn patterns(&self, action: Action) -> impl Iterator<Item = Pattern<'_>> {
        self.grants.lines().filter_map(move |grant| match grant {
            Grant::ADMIN => Some(Pattern::ANY),
            _ => grant.strip_prefix(action.prefix()).map(Pattern::new),
        })
    }
}

/// The names or ids that a caller may see. A list uses it to leap over the others, so that they cost it no work and
/// never become a cursor.
pub(crate) struct Scope<'a>(Vec<Pattern<'a>>);

impl Scope<'_> {
    pub fn contains(&self, subject: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(subject))
    }

    /// The least text in the scope that is not before `from`.
    pub fn seek<'a>(&'a self, from: &'a str) -> Option<&'a str> {
        if self.contains(from) {
            return Some(from);
        }
        self.0.iter().map(|pattern| pattern.stem).filter(|&stem| stem > from).min()
    }
}
