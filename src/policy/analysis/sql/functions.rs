//! Classifies built-in functions: by side effects, and by which arguments are object names.
//!
//! A `*` in an entry matches any text.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::policy::base::SqlDisclosure;
use crate::policy::syntax::sql::{Token, has_token_at};
use crate::policy::tool::strip_prefix_ignore_case;

/// Functions that execute a string argument as SQL.
#[rustfmt::skip]
const DYNAMIC_SQL_FUNCTIONS: &[&str] = &[
    "TO_QUERY", "DBLINK", "DBLINK_EXEC", "DBLINK_OPEN", "DBLINK_SEND_QUERY", "QUERY_TO_XML*", "QUERY_EXPORT_TO_S3",
    "TS_STAT", "TS_REWRITE", "CROSSTAB", "CROSSTAB2", "CROSSTAB3", "CROSSTAB4", "CONNECTBY", "XPATH_TABLE",
    "PG_BACKGROUND_*",
];

#[rustfmt::skip]
const MUTATING_SNOWFLAKE_FUNCTIONS: &[&str] = &[
    "GETNEXTVAL", "FINETUNE", "EXECUTE_AI_EVALUATION", "AGENT_RUN", "DATA_AGENT_RUN", "SET_SYS_CONTEXT",
    "AI_FUNCTION_EVALUATION", "AI_FUNCTION_OPTIMIZATION",
];

/// Includes the common extensions. A `PG_` function needs an entry only for the form `alias.function`, because any
/// other call is mutating unless it is in `READ_ONLY_PG_FUNCTIONS`.
#[rustfmt::skip]
const MUTATING_POSTGRES_FUNCTIONS: &[&str] = &[
    "NEXTVAL", "SETVAL", "SET_CONFIG", "LOWRITE", "LO_CREAT", "LO_CREATE", "LO_IMPORT", "LO_EXPORT", "LO_FROM_BYTEA",
    "LO_PUT", "LO_TRUNCATE*", "LO_UNLINK", "BRIN_SUMMARIZE_*", "BRIN_DESUMMARIZE_RANGE", "GIN_CLEAN_PENDING_LIST",
    "PG_ADVISORY_*", "PG_TRY_ADVISORY_*", "PG_BACKUP_*", "PG_START_BACKUP", "PG_STOP_BACKUP", "PG_CANCEL_BACKEND",
    "PG_TERMINATE_BACKEND", "PG_CLEAR_*", "PG_COPY_*", "PG_CREATE_*", "PG_DROP_*", "PG_RESTORE_*", "PG_FILE_*",
    "PG_IMPORT_*", "PG_LOG_*", "PG_LOGICAL_EMIT_MESSAGE", "PG_LOGICAL_SLOT_GET_*", "PG_NOTIFY", "PG_PROMOTE",
    "PG_RELOAD_CONF", "PG_REPLICATION_ORIGIN_*", "PG_ROTATE_LOGFILE*", "PG_STAT_RESET*", "PG_STAT_STATEMENTS_RESET",
    "PG_SWITCH_WAL", "PG_SYNC_REPLICATION_SLOTS", "PG_TRUNCATE_*", "PG_WAL_REPLAY_*", "DBLINK_CONNECT*",
    "DBLINK_CANCEL_QUERY", "HTTP_POST", "HTTP_PUT", "HTTP_PATCH", "HTTP_DELETE", "TABLE_IMPORT_FROM_S3",
    "CREATE_HYPERTABLE", "DROP_CHUNKS", "ADDGEOMETRYCOLUMN", "DROPGEOMETRY*", "PG_PREWARM", "AUTOPREWARM_*",
    "HEAP_FORCE_*", "BINARY_UPGRADE_*", "POSTGRES_FDW_DISCONNECT*", "DBLINK_DISCONNECT", "DBLINK_CLOSE",
];

/// The `PG_` functions that only return information, without the prefix. `find_function_disclosure` takes precedence.
#[rustfmt::skip]
const READ_ONLY_PG_FUNCTIONS: &[&str] = &[
    "GET_*", "IS_*", "HAS_ROLE", "*_IS_VISIBLE", "*_SIZE", "SIZE_*", "TYPEOF", "BASETYPE", "COLUMN_*", "*_HAS_PROPERTY",
    "STAT_GET_*", "STAT_STATEMENTS", "STAT_STATEMENTS_INFO", "STAT_CLEAR_SNAPSHOT", "STAT_HAVE_STATS", "CURRENT_*",
    "LAST_*", "SLEEP*", "BACKEND_PID", "*BLOCKING_PIDS", "*_TIME", "*ENCODING*", "CONTROL_*", "CONFIG", "DESCRIBE_OBJECT",
    "IDENTIFY_OBJECT*", "INPUT_*", "PARTITION_*", "RELATION_*", "FILENODE_RELATION", "TABLESPACE_*", "SNAPSHOT_*",
    "VISIBLE_IN_SNAPSHOT", "XACT_*", "WAL_LSN_DIFF", "WALFILE_*", "SPLIT_WALFILE_NAME", "LSN*", "*_VERSION",
    "COLLATION_FOR", "OPTIONS_TO_TABLE", "LOCK_STATUS", "PREPARED_*", "CURSOR", "SHOW_*", "SETTINGS_GET_FLAGS",
    "AVAILABLE_*", "EXTENSION_UPDATE_PATHS", "TIMEZONE_*", "MY_TEMP_SCHEMA", "LISTENING_CHANNELS", "TRIGGER_DEPTH",
    "NOTIFICATION_QUEUE_USAGE", "JIT_AVAILABLE", "SEQUENCE_*", "MCV_LIST_ITEMS", "INDEXAM_*", "RELPAGES", "FREESPACE",
    "VISIBILITY*", "CHECK_*", "BUFFERCACHE_PAGES", "BUFFERCACHE_SUMMARY", "BUFFERCACHE_USAGE_COUNTS",
];

/// The first words of the methods that modify an instance of a Snowflake class, as in `budget!SET_SPENDING_LIMIT(…)`.
/// A model's methods have arbitrary names, so the read-only methods cannot be listed.
#[rustfmt::skip]
const MUTATING_METHOD_VERBS: &[&str] = &[
    "ABORT", "ACTIVATE", "ADD", "ALTER", "CANCEL", "CONFIRM", "CREATE", "DEACTIVATE", "DELETE", "DISABLE", "DROP",
    "ENABLE", "EXECUTE", "GRANT", "RECALCULATE", "REFRESH", "REMOVE", "RENAME", "RESET", "RESUME", "REVOKE", "ROTATE",
    "SEND", "SET", "START", "STOP", "SUSPEND", "TERMINATE", "UNSET", "UPDATE",
];
/// The read-only methods of a service, without the prefix `SPCS_`.
const READ_ONLY_SERVICE_METHODS: &[&str] = &["GET_*", "WAIT_FOR"];

#[rustfmt::skip]
const CREDENTIAL_FUNCTIONS: &[&str] = &[
    "GET_PRESIGNED_*", "GENERATE_*ACCESS_TOKEN*", "GENERATE_*AUTH_TOKEN*", "GENERATE_*CREDENTIAL*",
    "GENERATE_*PRESIGNED*",
];

/// Postgres functions that return files, directory listings, data pages or the write-ahead log. The `*_TO_XML`
/// functions are included because they read `pg_authid` by its OID or its schema.
#[rustfmt::skip]
const SERVER_FILE_FUNCTIONS: &[&str] = &[
    "PG_READ_*", "PG_LS_*", "PG_STAT_FILE", "PG_LOGDIR_LS", "PG_FILE_READ", "PG_FILE_LENGTH", "PG_SHOW_ALL_FILE_SETTINGS",
    "PG_GET_WAL_RECORD*", "PG_GET_WAL_BLOCK_INFO", "PG_LOGICAL_SLOT_PEEK_*", "GET_RAW_PAGE", "BT_PAGE_ITEMS", "LO_IMPORT",
    "TABLE_TO_XML", "TABLE_TO_XML_AND_XMLSCHEMA", "SCHEMA_TO_XML", "SCHEMA_TO_XML_AND_XMLSCHEMA", "DATABASE_TO_XML",
    "DATABASE_TO_XML_AND_XMLSCHEMA",
];

/// The `SYSTEM$` functions that Snowflake lists under "Information", without the prefix. Excludes those that
/// create or return a credential, create a reference, log, set a value, or write test files to storage.
#[rustfmt::skip]
const READ_ONLY_SYSTEM_FUNCTIONS: &[&str] = &[
    "ALLOWLIST", "ALLOWLIST_PRIVATELINK", "APP_COMPATIBILITY_CHECK", "APPLICATION_GET_*", "AUTO_REFRESH_STATUS",
    "BEHAVIOR_CHANGE_BUNDLE_STATUS", "CATALOG_LINK_STATUS", "CLIENT_VERSION_INFO", "CLIENT_VULNERABILITY_INFO",
    "CLUSTERING_DEPTH", "CLUSTERING_INFORMATION", "CLUSTERING_RATIO", "CURRENT_USER_TASK_NAME", "DATA_METRIC_SCAN",
    "DATABASE_REFRESH_HISTORY", "DATABASE_REFRESH_PROGRESS", "DATABASE_REFRESH_PROGRESS_BY_JOB", "DECODE_PAT",
    "DESC_ICEBERG_ACCESS_IDENTITY", "ESTIMATE_AUTOMATIC_CLUSTERING_COSTS", "ESTIMATE_QUERY_ACCELERATION",
    "ESTIMATE_SEARCH_OPTIMIZATION_COSTS", "EVALUATE_DATA_QUALITY_EXPECTATIONS", "EXPLAIN_JSON_TO_TEXT",
    "EXPLAIN_PLAN_JSON", "EXPORT_TDS_FROM_SEMANTIC_VIEW", "EXTERNAL_TABLE_PIPE_STATUS",
    "GET_ALL_DEFAULT_COLUMNS_OVERRIDES", "GET_ALL_REFERENCES", "GET_AWS_SNS_IAM_POLICY",
    "GET_CATALOG_LINKED_DATABASE_CONFIG", "GET_CLASSIFICATION_RESULT", "GET_CMK_*",
    "GET_COMPUTE_POOL_PENDING_MAINTENANCE", "GET_DBT_LOG", "GET_DEBUG_STATUS", "GET_DEFAULT_COLUMNS_OVERRIDE_*",
    "GET_DIRECTORY_TABLE_STATUS", "GET_GCP_KMS_CMK_GRANT_ACCESS_CMD", "GET_HASH_FOR_APPLICATION",
    "GET_ICEBERG_TABLE_INFORMATION", "GET_INSTANCE_FAMILY_PLACEMENT_GROUPS", "GET_LOGIN_FAILURE_DETAILS",
    "GET_PREDECESSOR_RETURN_VALUE", "GET_PREVIEW_ACCESS_STATUS", "GET_PRIVATELINK*", "GET_PURCHASE_ATTRIBUTES",
    "GET_REFERENCED_OBJECT_ID_HASH", "GET_RESULTSET_STATUS", "GET_SERVICE_DNS_DOMAIN", "GET_SERVICE_LOGS",
    "GET_SERVICE_STATUS", "GET_SNOWFLAKE_EGRESS_IP_RANGES", "GET_SNOWFLAKE_PLATFORM_INFO", "GET_TAG",
    "GET_TAG_ALLOWED_VALUES", "GET_TAG_ON_CURRENT_*", "GET_TASK_GRAPH_CONFIG", "HOLD_PRIVILEGE_ON_ACCOUNT",
    "INTERNAL_STAGES_PUBLIC_ACCESS_STATUS", "IS_APPLICATION_*", "IS_GLOBAL_DATA_SHARING_ENABLED_FOR_ACCOUNT",
    "IS_LISTING_PURCHASED", "IS_LISTING_TRIAL", "LAST_CHANGE_COMMIT_TIME", "LIST_APPLICATION_RESTRICTED_FEATURES",
    "LIST_ICEBERG_TABLES_FROM_CATALOG", "LIST_NAMESPACES_FROM_CATALOG", "LOCATE_DBT_ARCHIVE", "LOCATE_DBT_ARTIFACTS",
    "PIPE_STATUS", "READ_YAML_FROM_SEMANTIC_VIEW", "REGISTRY_LIST_IMAGES", "SAP_BDC_LIST_SHARES",
    "SHOW_ACTIVE_BEHAVIOR_CHANGE_BUNDLES", "SHOW_BUDGETS_FOR_RESOURCE", "SHOW_BUDGETS_IN_ACCOUNT",
    "SHOW_EVENT_SHARING_ACCOUNTS", "SHOW_MOVE_ORGANIZATION_ACCOUNT_STATUS", "SHOW_SENSITIVE_DATA_MONITORED_ENTITIES",
    "SHOW_STREAMLITS_IN_ACCOUNT",
    "STREAM_BACKLOG", "STREAM_GET_TABLE_TIMESTAMP", "STREAM_HAS_DATA", "SUPPORTED_DBT_VERSIONS", "TASK_RUNTIME_INFO",
    "TYPEOF", "WHITELIST", "WHITELIST_PRIVATELINK",
];

/// Table functions whose rows depend only on their arguments.
#[rustfmt::skip]
const ROW_GENERATORS: &[&str] = &[
    "FLATTEN", "GENERATOR", "SPLIT_TO_TABLE", "STRTOK_SPLIT_TO_TABLE", "EXPLAIN_JSON", "UNNEST", "GENERATE_SERIES",
    "GENERATE_SUBSCRIPTS", "JSON_EACH*", "JSONB_EACH*", "JSON_ARRAY_ELEMENTS*", "JSONB_ARRAY_ELEMENTS*",
    "JSON_TO_RECORD*", "JSONB_TO_RECORD*", "REGEXP_SPLIT_TO_TABLE", "STRING_TO_TABLE",
];

/// Which arguments of a built-in function refer to objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// The first argument is an object name that is not a string literal.
    Identifier,
    /// The first argument is a string literal that contains an object name.
    Name,
    /// `(type, name)`
    TypeAndName,
    /// `(name, type)`
    NameAndType,
    /// `(tag, name, type)`
    TagNameAndType,
    /// The first argument is a stage or a file URL.
    Stage,
    /// Only the named arguments in `OBJECT_NAME_PARAMETERS` are object names.
    NamedArguments,
    /// The first argument is a query ID.
    QueryId,
    /// An argument contains SQL or configuration text that refers to objects.
    EmbeddedText,
    /// The function applies to the account or the server, not to one object.
    AccountLevel,
}

#[rustfmt::skip]
const SIGNATURES: &[(Signature, &[&str])] = &[
    (Signature::Identifier, &[
        "SEMANTIC_VIEW", "ERROR_TABLE", "DYNAMIC_TABLE_REFRESH_BOUNDARY", "VALIDATE", "GETNEXTVAL", "DIRECTORY",
    ]),
    (Signature::Name, &[
        "SYSTEM$CLUSTERING_*", "SYSTEM$ESTIMATE_AUTOMATIC_CLUSTERING_COSTS", "SYSTEM$AUTO_REFRESH_STATUS",
        "SYSTEM$ESTIMATE_SEARCH_OPTIMIZATION_COSTS", "SYSTEM$STREAM_*", "SYSTEM$PIPE_STATUS", "SYSTEM$DATA_METRIC_SCAN",
        "SYSTEM$EXTERNAL_TABLE_PIPE_STATUS", "SYSTEM$LAST_CHANGE_COMMIT_TIME", "SYSTEM$GET_CLASSIFICATION_RESULT",
        "SYSTEM$GET_ICEBERG_TABLE_INFORMATION", "SYSTEM$GET_DIRECTORY_TABLE_STATUS", "SYSTEM$GET_TAG_ALLOWED_VALUES",
        "SYSTEM$GET_TAG_ON_CURRENT_*", "SYSTEM$GET_SERVICE_LOGS", "SYSTEM$GET_SERVICE_STATUS",
        "SYSTEM$EVALUATE_DATA_QUALITY_EXPECTATIONS", "SYSTEM$EXPORT_TDS_FROM_SEMANTIC_VIEW",
        "SYSTEM$READ_YAML_FROM_SEMANTIC_VIEW", "EXTRACT_SEMANTIC_CATEGORIES", "SEARCH_PREVIEW", "CORTEX_SEARCH_*",
        "GET_LINEAGE", "COPY_HISTORY", "EXTERNAL_TABLE_FILE*", "ICEBERG_TABLE_*", "GET_TABLE_VERSION*",
        "STAGE_DIRECTORY_FILE_REGISTRATION_HISTORY", "VALIDATE_PIPE_LOAD", "TASK_DEPENDENTS", "POLICY_REFERENCES",
        "TAG_REFERENCES_WITH_LINEAGE", "DATA_METRIC_FUNCTION_*", "DATA_QUALITY_MONITORING_*", "CUMULATIVE_PRIVACY_LOSSES",
        "ESTIMATE_REMAINING_DP_AGGREGATES", "ESTIMATE_HYBRID_TABLE_STORAGE_USAGE", "NEXTVAL", "SETVAL", "CURRVAL",
        "TABLE_TO_XML*", "PG_GET_VIEWDEF",
    ]),
    (Signature::TypeAndName, &["GET_DDL", "SYSTEM$REFERENCE", "SYSTEM$SHOW_BUDGETS_FOR_RESOURCE"]),
    (Signature::NameAndType, &["TAG_REFERENCES", "TAG_REFERENCES_ALL_COLUMNS", "GET_CONTACTS"]),
    (Signature::TagNameAndType, &["SYSTEM$GET_TAG"]),
    (Signature::Stage, &[
        "GET_PRESIGNED_URL", "BUILD_SCOPED_FILE_URL", "BUILD_STAGE_FILE_URL", "GET_STAGE_LOCATION", "GET_ABSOLUTE_PATH",
        "GET_RELATIVE_PATH", "TO_FILE", "TRY_TO_FILE", "PARSE_DOCUMENT", "INFER_SCHEMA",
    ]),
    (Signature::NamedArguments, &[
        "AT", "BEFORE", "TASK_HISTORY", "ALERT_HISTORY", "DYNAMIC_TABLES", "DYNAMIC_TABLE_REFRESH_HISTORY",
        "PIPE_USAGE_HISTORY", "AUTOMATIC_CLUSTERING_HISTORY", "SEARCH_OPTIMIZATION_HISTORY",
        "MATERIALIZED_VIEW_REFRESH_HISTORY", "AUTO_REFRESH_REGISTRATION_HISTORY", "STORAGE_LIFECYCLE_POLICY_HISTORY",
    ]),
    (Signature::QueryId, &["RESULT_SCAN", "GET_QUERY_OPERATOR_STATS"]),
    (Signature::EmbeddedText, &[
        "SYSTEM$EXPLAIN_PLAN_JSON", "SYSTEM$QUERY_REFERENCE", "GET_OBJECT_REFERENCES", "FINETUNE", "AGENT_RUN",
        "DATA_AGENT_RUN", "SCHEMA_TO_XML*", "DATABASE_TO_XML*",
    ]),
    (Signature::NamedArguments, &["SYSTEM$TYPEOF", "SYSTEM$EXPLAIN_JSON_TO_TEXT"]),
    (Signature::AccountLevel, &["SYSTEM$*", "PG_READ_*", "PG_LS_*", "PG_STAT_FILE", "LO_GET"]),
];

#[rustfmt::skip]
pub const OBJECT_NAME_PARAMETERS: &[&str] = &[
    "NAME", "TABLE_NAME", "OBJECT_NAME", "REF_ENTITY_NAME", "STAGE_NAME", "PIPE_NAME", "TASK_NAME", "ALERT_NAME",
    "POLICY_NAME", "METRIC_NAME", "SERVICE_NAME", "MATERIALIZED_VIEW_NAME", "STREAM", "LOCATION",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum FunctionCategory {
    DynamicSql,
    MutatingInSnowflake,
    MutatingInPostgres,
    Disclosure(SqlDisclosure),
    RowGenerator,
    Signature(Signature),
}

/// The first three bytes of a function name, in upper case. No indexed entry has a `*` among those bytes.
type IndexKey = [u8; 3];

/// Every function call is looked up and most match no entry, so the index avoids a linear search.
static FUNCTION_INDEX: LazyLock<HashMap<IndexKey, Vec<(&str, FunctionCategory)>>> = LazyLock::new(|| {
    let categories = [
        (FunctionCategory::DynamicSql, DYNAMIC_SQL_FUNCTIONS),
        (FunctionCategory::MutatingInSnowflake, MUTATING_SNOWFLAKE_FUNCTIONS),
        (FunctionCategory::MutatingInPostgres, MUTATING_POSTGRES_FUNCTIONS),
        (FunctionCategory::Disclosure(SqlDisclosure::Credential), CREDENTIAL_FUNCTIONS),
        (FunctionCategory::Disclosure(SqlDisclosure::ServerFile), SERVER_FILE_FUNCTIONS),
        (FunctionCategory::RowGenerator, ROW_GENERATORS),
    ];
    let signatures = SIGNATURES.iter().map(|&(signature, entries)| (FunctionCategory::Signature(signature), entries));
    let mut index: HashMap<_, Vec<_>> = HashMap::default();
    for (category, entries) in categories.into_iter().chain(signatures) {
        entries.iter().for_each(|&entry| index.entry(build_index_key(entry)).or_default().push((entry, category)));
    }
    index
});

fn build_index_key(name: &str) -> IndexKey {
    std::array::from_fn(|offset| name.as_bytes().get(offset).map_or(0, u8::to_ascii_uppercase))
}

fn find_categories(function: &Token) -> impl Iterator<Item = FunctionCategory> {
    let name = function.strip_identifier_quotes();
    let candidates = FUNCTION_INDEX.get(&build_index_key(name)).into_iter().flatten();
    candidates.filter(move |(entry, _)| matches_entry(name, entry)).map(|&(_, category)| category)
}

fn matches_entry(name: &str, entry: &str) -> bool {
    let Some((prefix, entry_rest)) = entry.split_once('*') else { return entry.eq_ignore_ascii_case(name) };
    strip_prefix_ignore_case(name, prefix).is_some_and(|rest| {
        entry_rest.is_empty() || rest.char_indices().any(|(offset, _)| matches_entry(&rest[offset..], entry_rest))
    })
}

/// Whether `function` has `prefix`, and the rest of its name matches none of `entries`.
#[inline]
fn is_unlisted_with_prefix(function: &Token, prefix: &str, entries: &[&str]) -> bool {
    let name = strip_prefix_ignore_case(function.strip_identifier_quotes(), prefix);
    name.is_some_and(|name| !entries.iter().any(|entry| matches_entry(name, entry)))
}

/// The syntax in which a name can call a function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CallForm {
    /// `name(…)`
    Parenthesized,
    /// `(value).name`, which Postgres evaluates as `name(value)`.
    ValueAttribute,
    /// `alias.name`, which is usually a column or a table. Postgres evaluates it as `name(alias)` if `alias` refers to
    /// a scalar function in `FROM`.
    AliasAttribute,
}

/// A prefilter for the functions below, which is cheap enough to apply to every token.
#[inline]
pub fn may_be_call(tokens: &[Token], name_index: usize) -> bool {
    tokens.get(name_index + 1).is_some_and(|next| next.text == "(")
        || (name_index > 0 && tokens[name_index - 1].text == ".")
}

fn get_call_form(tokens: &[Token], name_index: usize) -> Option<CallForm> {
    if tokens.get(name_index + 1).is_some_and(|next| next.text == "(") {
        return Some(CallForm::Parenthesized);
    }
    let is_name = |token: &Token| token.is_identifier() && !token.text.starts_with('$');
    let ends_with_dot = |tokens: &[Token]| tokens.last().is_some_and(|token| token.text == ".");
    match &tokens[..name_index] {
        before if !ends_with_dot(before) => None,
        [before @ .., alias, _] if is_name(alias) && !ends_with_dot(before) => Some(CallForm::AliasAttribute),
        // An alias cannot be qualified, so `a.b.name` is a table or a column.
        [before @ .., first, _, second, _] if is_name(first) && is_name(second) && !ends_with_dot(before) => None,
        _ => Some(CallForm::ValueAttribute),
    }
}

/// Whether the token at `name_index` calls a function that executes a string as SQL.
#[inline]
pub fn executes_dynamic_sql(tokens: &[Token], name_index: usize) -> bool {
    find_categories(&tokens[name_index]).any(|category| category == FunctionCategory::DynamicSql)
        && get_call_form(tokens, name_index).is_some()
}

/// Whether the token at `name_index`, which is the last part of a name, calls a function or a method with side effects.
pub fn is_mutating_function(tokens: &[Token], name_index: usize) -> bool {
    let function = &tokens[name_index];
    let Some(form) = get_call_form(tokens, name_index) else { return false };
    let is_parenthesized = form == CallForm::Parenthesized;
    let is_listed = find_categories(function).any(|category| {
        category == FunctionCategory::MutatingInPostgres
            || (category == FunctionCategory::MutatingInSnowflake && is_parenthesized)
    });
    let is_unlisted_pg_function = form != CallForm::AliasAttribute
        && is_unlisted_with_prefix(function, "PG_", READ_ONLY_PG_FUNCTIONS)
        && find_function_disclosure(tokens, name_index).is_none();
    // pg_cron functions have generic names such as `schedule`, so they are identified by the `cron` schema.
    let is_cron_function = || {
        matches!(&tokens[..name_index], [.., schema, dot]
            if dot.has_text(".") && schema.strip_identifier_quotes().eq_ignore_ascii_case("cron"))
    };
    let is_method = name_index > 0 && has_token_at(tokens, name_index - 1, "!");
    is_listed
        || is_unlisted_pg_function
        || (is_parenthesized
            && (is_cron_function()
                || is_mutating_system_function(function)
                || (is_method && is_mutating_method(function))))
}

fn is_mutating_method(method: &Token) -> bool {
    let verb = method.strip_identifier_quotes().split('_').next().unwrap_or_default();
    MUTATING_METHOD_VERBS.iter().any(|entry| entry.eq_ignore_ascii_case(verb))
        || is_unlisted_with_prefix(method, "SPCS_", READ_ONLY_SERVICE_METHODS)
}

/// The kind of secret that the function at `name_index` returns, if the token calls such a function.
#[inline]
pub fn find_function_disclosure(tokens: &[Token], name_index: usize) -> Option<SqlDisclosure> {
    let get_form = || get_call_form(tokens, name_index);
    find_categories(&tokens[name_index]).find_map(|category| match category {
        // These functions exist only in Snowflake, which has no attribute notation.
        FunctionCategory::Disclosure(SqlDisclosure::Credential) if get_form() != Some(CallForm::Parenthesized) => None,
        FunctionCategory::Disclosure(disclosure) => get_form().map(|_| disclosure),
        _ => None,
    })
}

/// Whether `function` has the `SYSTEM$` prefix and is not in `READ_ONLY_SYSTEM_FUNCTIONS`.
#[inline]
pub fn is_mutating_system_function(function: &Token) -> bool {
    is_unlisted_with_prefix(function, "SYSTEM$", READ_ONLY_SYSTEM_FUNCTIONS)
}

pub fn is_sequence_function(function: &Token) -> bool {
    ["NEXTVAL", "GETNEXTVAL", "SETVAL"].iter().any(|name| function.strip_identifier_quotes().eq_ignore_ascii_case(name))
}

pub fn is_row_generator(function: &Token) -> bool {
    find_categories(function).any(|category| category == FunctionCategory::RowGenerator)
}

pub fn find_signature(function: &Token) -> Option<Signature> {
    find_categories(function).find_map(|category| match category {
        FunctionCategory::Signature(signature) => Some(signature),
        _ => None,
    })
}
