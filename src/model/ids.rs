//! Names that must not be taken for one another. Each reads as a `str`, and is stored as one.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(derive_more::Deref, derive_more::Display, derive_more::From, derive_more::AsRef)]
        #[deref(forward)]
        #[from(String, &str)]
        #[as_ref(str)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }
    )*};
}

ids! {
    CommitId,
    /// A tree object of git's.
    TreeId,
    TaskId,
    /// Equal for equal content.
    Fingerprint,
    /// Stands for all that decides a verdict besides the tree: the checks, `env_file` and the hidden files.
    RulesId,
}

impl Fingerprint {
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        Self(crate::model::text::digest(content))
    }
}
