//! Enums whose variants have a keyword in the data files.

/// Declares an enum and its `from_keyword` function.
macro_rules! declare_keywords {
    ($(#[$enum_doc:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $keyword:literal,)* }) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            /// Panics on an unknown `keyword`. The data files are compiled in, so no input reaches this.
            pub(super) fn from_keyword(keyword: &str) -> Self {
                match keyword {
                    $($keyword => Self::$variant,)*
                    _ => panic!("a command spec has the unknown {} keyword {keyword:?}", stringify!($name)),
                }
            }
        }
    };
}

pub(super) use declare_keywords;
