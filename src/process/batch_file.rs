//! Enforces the command line limit of `cmd.exe`, through which Windows runs a `.cmd` or `.bat` file.

use std::io;
use std::path::Path;

const MAX_CHARACTERS: usize = 8191;
/// The text that `std::process` puts around the file's path and the arguments.
const COMMAND_WRAPPER: &str = r#"cmd.exe /e:ON /v:OFF /d /c """""#;
/// The text that `std::process` inserts before each `%` to prevent variable expansion.
const PERCENT_ESCAPE: &str = "%%cd:~,";

/// Above `MAX_CHARACTERS`, `cmd.exe` starts and exits immediately, which would be misreported as a CLI failure.
pub fn validate_command_length(program: &Path, args: &[String]) -> io::Result<()> {
    let extension = program.extension().unwrap_or_default();
    if !extension.eq_ignore_ascii_case("cmd") && !extension.eq_ignore_ascii_case("bat") {
        return Ok(());
    }
    let path_length = program.to_string_lossy().encode_utf16().count();
    let length =
        COMMAND_WRAPPER.len() + path_length + args.iter().map(|arg| 1 + measure_escaped_length(arg)).sum::<usize>();
    if length <= MAX_CHARACTERS {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "its command line has {length} characters, and Windows allows a .cmd or .bat file {MAX_CHARACTERS}. Point \
         cliPath to the .exe that this file runs, or shorten the outputFormat, mcpServers or disallowedTools option"
    )))
}

/// Returns the length of `arg` in UTF-16 code units, after `std::process` has escaped it for `cmd.exe`.
fn measure_escaped_length(arg: &str) -> usize {
    let is_safe_unquoted =
        |c: char| c.is_ascii_alphanumeric() || r"#$*+-./:?@\_".contains(c) || !(c.is_ascii() || c.is_control());
    if !arg.is_empty() && !arg.ends_with('\\') && arg.chars().all(is_safe_unquoted) {
        return arg.encode_utf16().count();
    }
    // Quotes are doubled, and so are the backslashes before a quote, the closing one included.
    let doubled_backslashes: usize = arg.split('"').map(|part| part.len() - part.trim_end_matches('\\').len()).sum();
    let escapes = arg.matches('"').count() + doubled_backslashes + arg.matches('%').count() * PERCENT_ESCAPE.len();
    2 + arg.encode_utf16().count() + escapes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_argument_after_cmd_escaping() {
        for (arg, escaped) in [
            ("--model", "--model"),
            (r"C:\é😀", r"C:\é😀"),
            ("", r#""""#),
            (r"C:\a b\", r#""C:\a b\\""#),
            (r#"{"a":"\"5%"}"#, r#""{""a"":""\\""5%%cd:~,%""}""#),
        ] {
            assert_eq!(measure_escaped_length(arg), escaped.encode_utf16().count(), "{arg}");
        }
    }

    #[test]
    fn rejects_only_batch_file_over_limit() {
        let max_arg_length = MAX_CHARACTERS - r#"cmd.exe /e:ON /v:OFF /d /c ""cortex.cmd" ""#.len();
        let validate_length = |program, length| validate_command_length(Path::new(program), &["x".repeat(length)]);
        assert!(validate_length("cortex.cmd", max_arg_length).is_ok());
        assert!(validate_length("cortex.exe", max_arg_length + 1).is_ok());
        assert!(validate_length("cortex.bat", max_arg_length + 1).is_err());
        assert!(
            validate_length("cortex.CMD", max_arg_length + 1).unwrap_err().to_string().contains("has 8192 characters")
        );
    }
}
