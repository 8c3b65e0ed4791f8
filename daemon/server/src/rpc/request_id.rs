//! JSON-RPC allows any number as an id, and jsonrpsee only a `u64`. Any other goes through it as null, and is put back.

use std::collections::BTreeMap;

use jsonrpsee::types::Id;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Clone)]
pub enum RequestId {
    Plain(Id<'static>),
    /// As it was written, so that no digit is lost.
    Number(Box<RawValue>),
}

impl RequestId {
    /// `None` for what is no id, such as an array.
    pub fn of(given: Option<&RawValue>) -> Option<Self> {
        let Some(given) = given else { return Some(Self::Plain(Id::Null)) };
        match serde_json::from_str::<Id>(given.get()) {
            Ok(id) => Some(Self::Plain(id.into_owned())),
            Err(_) if given.get().starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {
                Some(Self::Number(given.to_owned()))
            }
            Err(_) => None,
        }
    }

    pub fn is_as_given(&self) -> bool {
        matches!(self, Self::Plain(_))
    }

    pub fn for_jsonrpsee(&self) -> Id<'static> {
        match self {
            Self::Plain(id) => id.clone(),
            Self::Number(_) => Id::Null,
        }
    }

    pub fn put_into(&self, reply: Box<RawValue>) -> Box<RawValue> {
        let Self::Number(id) = self else { return reply };
        let mut members: BTreeMap<&str, &RawValue> = serde_json::from_str(reply.get()).expect("a reply is an object");
        members.insert("id", id);
        to_raw_value(&members).expect("its members are JSON already")
    }
}
