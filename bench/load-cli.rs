//! The mock CLI for every benchmarked implementation. It only copies prepared bytes, so it is never the bottleneck.
//!
//! For each prompt, it replays the lines of `$LOAD_FILE` and then writes a result. `$LOAD_MODE` selects the pacing:
//! `flood` writes all lines at once, `paced` writes one line every `$LOAD_GAP_US`, and `ask` sends each line as a
//! control request, `$LOAD_GAP_US` apart, and reports the response latencies. `calls` reads the lines in groups of
//! five, one group per tool call: its event, PreToolUse, `can_use_tool`, PostToolUse and its result. It sends a hook
//! request only if the SDK registered that hook, and `can_use_tool` only if no hook allowed the call. If
//! `$LOAD_COMMAND` is set, each call also runs that shell command, whose failure counts as a denial.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

/// Returns the first JSON string after `key` in `line`, regardless of whitespace.
fn find_string_after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_once(key)?.1.split('"').nth(1)
}

fn is_error_or_denial(response: &str) -> bool {
    !response.contains("\"success\"") || response.contains("\"deny\"")
}

/// Returns the byte ranges of each call's five lines. Computed before the turn, so it is not part of the measurement.
fn find_call_ranges(load: &str, mode: &str) -> Vec<[Range<usize>; 5]> {
    if mode != "calls" {
        return Vec::new();
    }
    let mut end = 0;
    let get_next_range = |line: &str| {
        end += line.len();
        end - line.len()..end
    };
    load.split_inclusive('\n').map(get_next_range).collect::<Vec<_>>().as_chunks().0.to_vec()
}

fn main() -> io::Result<()> {
    let read_env_var = |name: &str| env::var(name).unwrap_or_default();
    let load = fs::read_to_string(read_env_var("LOAD_FILE"))?;
    let gap = Duration::from_micros(read_env_var("LOAD_GAP_US").parse().unwrap_or_default());
    let command = env::var("LOAD_COMMAND").ok();
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut input = io::stdin().lock().lines();
    let (mut load, mut has_hook, mut calls) = (load, [false; 2], Vec::new());

    while let Some(line) = input.next().transpose()? {
        if let Some(id) = find_string_after(&line, "\"request_id\"") {
            for (hook_index, (event, placeholder)) in
                [("\"PreToolUse\"", "$HOOK"), ("\"PostToolUse\"", "$AFTER")].into_iter().enumerate()
            {
                if let Some(hook_id) =
                    line.split_once(event).and_then(|(_, hooks)| find_string_after(hooks, "\"hookCallbackIds\""))
                {
                    has_hook[hook_index] = true;
                    load = if load.contains(placeholder) { load.replace(placeholder, hook_id) } else { load };
                }
            }
            calls = find_call_ranges(&load, &read_env_var("LOAD_MODE"));
            let response = format!(r#"{{"subtype":"success","request_id":"{id}","response":{{"commands":[]}}}}"#);
            output.write_all(format!("{{\"type\":\"control_response\",\"response\":{response}}}\n").as_bytes())?;
            continue;
        }
        let (mut latencies_micros, mut denied_count) = (Vec::new(), 0);
        match read_env_var("LOAD_MODE").as_str() {
            "paced" => {
                let start = Instant::now();
                for (line_number, event) in (1..).zip(load.split_inclusive('\n')) {
                    thread::sleep((start + gap * line_number).saturating_duration_since(Instant::now()));
                    output.write_all(event.as_bytes())?;
                }
            }
            "ask" => {
                for request in load.split_inclusive('\n') {
                    thread::sleep(gap);
                    let sent_at = Instant::now();
                    output.write_all(request.as_bytes())?;
                    let response = input.next().transpose()?.unwrap_or_default();
                    latencies_micros.push(sent_at.elapsed().as_secs_f64() * 1e6);
                    denied_count += usize::from(is_error_or_denial(&response));
                }
            }
            "calls" => {
                for [event, pre_hook_request, permission_request, post_hook_request, result] in
                    calls.iter().map(|call| call.each_ref().map(|line| &load[line.clone()]))
                {
                    output.write_all(event.as_bytes())?;
                    let mut send_request = |request: &str| -> io::Result<bool> {
                        output.write_all(request.as_bytes())?;
                        let response = input.next().transpose()?.unwrap_or_default();
                        denied_count += usize::from(is_error_or_denial(&response));
                        Ok(response.contains("\"allow\""))
                    };
                    let [has_pre_hook, has_post_hook] = has_hook;
                    let mut has_succeeded =
                        (has_pre_hook && send_request(pre_hook_request)?) || send_request(permission_request)?;
                    if let Some(command) = command.as_ref().filter(|_| has_succeeded) {
                        has_succeeded = Command::new("/bin/sh").args(["-c", command]).output()?.status.success();
                    }
                    if has_post_hook {
                        send_request(post_hook_request)?;
                    }
                    denied_count += usize::from(!has_succeeded);
                    output.write_all(result.as_bytes())?;
                }
            }
            _ => output.write_all(load.as_bytes())?,
        }
        let result = format!(
            r#"{{"type":"result","subtype":"success","is_error":false,"result":"","latenciesMicros":{latencies_micros:?},"deniedCount":{denied_count}}}"#
        );
        output.write_all((result + "\n").as_bytes())?;
    }
    Ok(())
}
