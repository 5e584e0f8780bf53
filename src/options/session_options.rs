//! Parses all options of a session.

use std::path::PathBuf;

use super::callbacks::{read_audit_targets, read_callbacks, validate_abort_controller};
use super::environment::build_cli_environment;
use super::flags::{CommandLine, iter_flag_values};
use super::handshake::{build_initialize_request, read_setting_sources};
use super::hooks::{HookEvent, read_hooks};
use super::host::{Host, WIRE_LOG_VARIABLE};
use super::launch::LaunchConfig;
use super::mcp::read_mcp_servers;
use super::mode::{Mode, read_mode};
use super::policy;
use super::reader::OptionReader;
use super::resumed::{read_resumed_call, select_initial_modes};
use super::routing::{PermissionRouting, RoutingInputs};
use super::sandbox::read_sandbox_options;
use super::settings::Settings;
use super::timeouts::{read_approval_timeout, read_initialize_timeout};
use super::trust::build_project_trust;
use crate::error::Result;
use crate::json::Object;
use crate::policy::Policy;
use crate::sandbox::SandboxConfig;

#[derive(Debug)]
pub struct Options {
    pub launch: LaunchConfig,
    pub settings: Settings,
    pub policy: Policy,
    pub audit_log: Option<PathBuf>,
    pub wire_log: Option<PathBuf>,
    pub warnings: Vec<String>,
}

impl Options {
    pub fn parse(json: &str, mut host: Host) -> Result<Self> {
        let reader = &mut OptionReader::new(json)?;
        let resumed = read_resumed_call(reader)?;
        let has_allowed_tools = reader.peek_option::<Vec<String>>("allowedTools").is_some();
        let (mut policy, rules, cwd) = policy::read_policy(reader, &host)?;
        let sandbox =
            read_sandbox_options(reader, resumed.as_ref().and_then(|resumed| resumed.saved.sandbox.as_ref()))?;
        let needs_local_tools = policy.has_path_rules() || sandbox.is_some();
        let callbacks = read_callbacks(reader)?;
        let bypass_allowed = reader.read_bool("allowDangerouslySkipPermissions")?;
        let mode = read_mode(reader, bypass_allowed)?;
        let hooks = read_hooks(reader)?;
        let has_pre_tool_use_hook = HookEvent::PreToolUse.is_registered_in(&hooks);
        let (audit, audit_log) = read_audit_targets(reader)?;
        let routing_inputs = RoutingInputs {
            rules: &rules,
            has_allowed_tools,
            callbacks,
            has_hook_or_audit: has_pre_tool_use_hook
                || HookEvent::PermissionRequest.is_registered_in(&hooks)
                || audit.is_enabled(),
            mode,
            bypass_allowed,
        };
        let routing = PermissionRouting::from_options(reader, &routing_inputs)?;
        if routing.emulates_cli_defaults {
            policy.add_cli_default_rules();
        }
        if routing.is_list_closed {
            policy.allow_mcp_wrappers();
        }
        let (mode, mode_after_plan) = select_initial_modes(mode, resumed.as_ref(), bypass_allowed);
        validate_abort_controller(reader)?;
        let connection = reader.peek_option::<String>("connection").filter(|name| !name.is_empty());
        let profile = reader.peek_option::<String>("profile").filter(|name| !name.is_empty());

        let servers = read_mcp_servers(reader)?;
        let setting_sources = read_setting_sources(reader)?;
        let mut command_line = CommandLine::new(&cwd)?;
        command_line.push_permission_flags(&routing, mode, &rules, &policy)?;
        let joined_sources = setting_sources.as_ref().map(|sources| sources.join(","));
        command_line.push_values("settingSources", "setting-sources", joined_sources)?;
        command_line.push_mcp_flags(&servers)?;
        command_line.push_passthrough_flags(reader)?;
        command_line.push_extra_args(reader, needs_local_tools)?;
        let args = command_line.into_args();
        let audit_log = audit_log.map(|path| host.resolve_path(&path));
        let wire_log =
            reader.read_string("wireLog")?.filter(|path| !path.is_empty()).map(|path| host.resolve_path(&path));

        let host_home = host.get_home_directory();
        let host_search_path = host.get_variable("PATH").unwrap_or_default().to_owned();
        let withheld_variables = build_cli_environment(reader, &mut host, &cwd, &servers.referenced_variables)?;
        let wire_log = wire_log.or_else(|| host.get_variable(WIRE_LOG_VARIABLE).map(|path| host.resolve_path(path)));
        let has_guard =
            routing.emulates_bypass || routing.has_prompt_tool() || hooks.iter().any(|hook| hook.event.can_block());
        let home_directories: Vec<_> =
            host.get_home_directory().map(|home| cwd.join(home)).into_iter().chain(host_home).collect();
        let sandbox_config = sandbox.clone().map(|options| SandboxConfig {
            options,
            policy: policy.clone(),
            cwd: cwd.clone(),
            home_directories: home_directories.clone(),
            additional_directories: iter_flag_values(&args, "--add-dir").cloned().collect(),
            plugin_directories: iter_flag_values(&args, "--plugin-dir").map(|path| cwd.join(path)).collect(),
            host_search_path,
        });
        let project_trust = (mode != Mode::Bypass || has_guard).then(|| {
            build_project_trust(setting_sources.as_deref().unwrap_or_default(), &args, &cwd, home_directories)
        });

        let mut settings = Settings {
            cwd: cwd.clone(),
            connection,
            profile,
            mode,
            mode_after_plan,
            bypass_allowed,
            routing,
            callbacks,
            hooks,
            has_pre_tool_use_hook,
            audit,
            metadata: reader.read_option("metadata", "a JSON-serializable object")?,
            approval_timeout: read_approval_timeout(reader)?,
            initialize_timeout: read_initialize_timeout(&host)?,
            initialize: Object::default(),
            private_servers: servers.private,
            local_servers: servers.local,
            sandbox,
            resumed,
        };
        settings.initialize = build_initialize_request(reader, &settings)?.with_some("settingSources", setting_sources);
        let cli_path = reader.read_string("cliPath")?;
        let launch =
            LaunchConfig { cli_path, args, cwd, host, withheld_variables, project_trust, sandbox: sandbox_config };
        let mut warnings = reader.check_unknown_options()?;
        warnings.extend(settings.routing.get_closed_list_warning());
        Ok(Self { launch, settings, policy, audit_log, wire_log, warnings })
    }
}
