//! Which of DuckDB's own functions give the same for the same arguments, settings and files.

/// Why a scalar function may not.
pub fn instability_of(function: &str, arguments: usize) -> Option<&'static str> {
    match function {
        "age" if arguments < 2 => Some("the clock"),
        "now"
        | "today"
        | "ago"
        | "current_date"
        | "current_time"
        | "current_timestamp"
        | "current_localtime"
        | "current_localtimestamp"
        | "localtime"
        | "localtimestamp"
        | "get_current_time"
        | "get_current_timestamp"
        | "transaction_timestamp"
        | "pg_conf_load_time"
        | "pg_postmaster_start_time" => Some("the clock"),
        "random" | "setseed" | "uuid" | "uuidv4" | "uuidv7" | "gen_random_uuid" => Some("chance"),
        "nextval" | "currval" | "setval" => Some("a sequence"),
        "current_connection_id"
        | "current_query"
        | "current_query_id"
        | "current_transaction_id"
        | "txid_current"
        | "current_setting"
        | "stats"
        | "vector_type"
        | "sleep_ms"
        | "write_log"
        | "pg_get_viewdef"
        | "pg_get_constraintdef"
        | "format_type"
        | "get_block_size"
        | "json_serialize_plan" => Some("the engine's state"),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TableFunction {
    /// Its rows follow from its arguments.
    Pure,
    /// Its rows follow from the names and contents of the files that its first argument names.
    ReadsFiles,
    Unknown,
}

pub fn table_function(name: &str) -> TableFunction {
    match name {
        "range" | "generate_series" | "unnest" | "repeat" | "repeat_row" | "json_each"
        | "json_tree" => TableFunction::Pure,
        "read_csv"
        | "read_csv_auto"
        | "sniff_csv"
        | "read_parquet"
        | "parquet_scan"
        | "parquet_schema"
        | "parquet_metadata"
        | "read_json"
        | "read_json_auto"
        | "read_json_objects"
        | "read_json_objects_auto"
        | "read_ndjson"
        | "read_ndjson_auto"
        | "read_ndjson_objects"
        | "read_xlsx"
        | "read_avro"
        | "glob" => TableFunction::ReadsFiles,
        _ => TableFunction::Unknown,
    }
}
