mod arguments;
mod diagnostics;
mod inventory;
mod plan;
mod support;
