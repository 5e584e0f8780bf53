//! A JSON object whose member values remain unparsed text.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::parser::{Member, parse_nested_members};
use super::value::{Json, are_equivalent, decode_string, to_json};

/// A JSON object that preserves member order. As in JavaScript, the last of several members with the same key takes
/// precedence.
///
/// Clones share their members until one is modified, so forwarding a large input never copies it.
#[derive(Clone, Debug, Default)]
pub struct Object(Option<Arc<Vec<Member>>>);

/// Parses the object `json` and the objects nested in it along `path`, in one pass.
///
/// Element 0 is the root, and element `n + 1` is the member `path[n]` of element `n`, from which it is removed. An element
/// is `None` if that member is missing or not an object. All elements are `None` if `json` is not one JSON object.
pub fn parse_nested_objects<const DEPTH: usize>(json: &str, path: &[&str]) -> [Option<Object>; DEPTH] {
    parse_nested_members(json, path).map(|members| members.map(Object::from_members))
}

impl Object {
    pub fn parse(text: &str) -> Option<Self> {
        let [object] = parse_nested_objects(text, &[]);
        object
    }

    fn from_members(members: Vec<Member>) -> Self {
        Self((!members.is_empty()).then(|| members.into()))
    }

    fn as_slice(&self) -> &[Member] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn get_members_mut(&mut self) -> &mut Vec<Member> {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    /// Returns the value of the member `name`. A `null` value counts as absent.
    pub fn get(&self, name: &str) -> Option<&RawValue> {
        let (_, value) = self.as_slice().iter().rfind(|(key, _)| key == name)?;
        (value.get() != "null").then_some(value)
    }

    /// Deserializes the member `name`. Returns `None` if it is absent or not a `T`.
    pub fn get_as<'de, T: Deserialize<'de>>(&'de self, name: &str) -> Option<T> {
        serde_json::from_str(self.get(name)?.get()).ok()
    }

    /// Decodes the string member `name`, replacing lone surrogates with U+FFFD.
    pub fn get_string(&self, name: &str) -> Option<String> {
        decode_string(self.get(name)?).map(Cow::into_owned)
    }

    pub fn insert(&mut self, name: &str, value: impl Serialize) {
        let members = self.get_members_mut();
        members.retain(|(key, _)| key != name);
        members.push((name.into(), to_json(&value)));
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.insert(name, value);
        self
    }

    pub fn with_some(self, name: &str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// Removes the member `name` and returns its value. A `null` value counts as absent.
    pub fn remove(&mut self, name: &str) -> Option<Json> {
        self.as_slice().iter().find(|(key, _)| key == name)?;
        let removed = self.get_members_mut().extract_if(.., |(key, _)| key == name);
        let (_, value) = removed.last()?;
        (value.get() != "null").then_some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.as_slice().iter().map(|(key, value)| (key.as_str(), &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }

    /// Whether `JSON.parse` would produce deeply equal objects, ignoring member order.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        if std::ptr::eq(self.as_slice(), other.as_slice()) {
            return true;
        }
        let (own_members, other_members) = (self.to_map(), other.to_map());
        own_members.len() == other_members.len()
            && own_members.iter().all(|(name, value)| {
                other_members.get(name).is_some_and(|other_value| are_equivalent(value, other_value))
            })
    }

    /// Returns the approximate length of the serialized object, in bytes.
    pub fn estimate_byte_size(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.get().len()).sum()
    }

    pub fn to_map(&self) -> HashMap<&str, &RawValue> {
        self.iter().collect()
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.as_slice().len()))?;
        for (key, value) in self.iter() {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor;

        impl<'de> Visitor<'de> for ObjectVisitor {
            type Value = Object;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
                let mut members = Vec::new();
                while let Some((key, value)) = map.next_entry::<&RawValue, Json>()? {
                    members.push((decode_string(key).unwrap_or_default().into(), value));
                }
                Ok(Object::from_members(members))
            }
        }

        deserializer.deserialize_map(ObjectVisitor)
    }
}
