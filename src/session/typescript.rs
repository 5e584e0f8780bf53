//! Checks that `js/core/generated.ts` matches the Rust types.

use ts_rs::{Config, TS};

use super::controls::Control;
use super::lifecycle::SessionKind;
use super::notification::{Callback, Notification, PermissionCallbackArguments, WarningContext};
use crate::error::{Error, ErrorCode};
use crate::options::Host;

const HEADER: &str = "// Generated from the Rust types by `UPDATE_TYPES=1 cargo test`. Do not edit.\n\n\
                      import type * as Api from \"../../index.js\";\n";

#[test]
fn matches_generated_typescript_file() {
    let config = &Config::default();
    let declarations = [
        ErrorCode::decl(config),
        Error::decl(config),
        Host::decl(config),
        SessionKind::decl(config),
        Control::decl(config),
        WarningContext::decl(config),
        PermissionCallbackArguments::decl(config),
        Callback::decl(config),
        Notification::decl(config),
    ];
    let expected =
        declarations.iter().fold(HEADER.to_owned(), |file, declaration| file + "\nexport " + declaration + "\n");
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/js/core/generated.ts");
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), expected, "run `UPDATE_TYPES=1 cargo test`");
}
