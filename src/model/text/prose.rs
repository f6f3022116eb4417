//! Free text that is fit to store and to show.

use serde::{Deserialize, Serialize, Serializer};

use crate::model::secrets::redact;

/// Text from an agent, a command or a person, without colours and without secrets. Names, paths and ids are not prose,
/// because loopctl works with them, and a password may well be `postgres`.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    derive_more::Deref,
    derive_more::Display,
    derive_more::AsRef,
)]
#[deref(forward)]
#[as_ref(str)]
pub struct Prose(String);

impl From<&str> for Prose {
    /// Colours go first, since they may lie in the middle of a secret.
    fn from(text: &str) -> Self {
        Self(if text.contains('\x1b') { super::plain(text) } else { redact(text).into_owned() })
    }
}

impl From<String> for Prose {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl std::ops::AddAssign<&str> for Prose {
    fn add_assign(&mut self, more: &str) {
        self.0 += &Self::from(more);
    }
}

/// A secret that has become known since the text was made is hidden too.
impl Serialize for Prose {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&redact(&self.0))
    }
}
