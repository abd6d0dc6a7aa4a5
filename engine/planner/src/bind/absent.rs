//! PostgreSQL's functions that Oribi lacks, so that a call of one is refused as unsupported and not as a mistake.

use oribi_types::Error;

/// Each feature with its functions. A `*` stands for any ending.
const ABSENT: [(&str, &str); 17] = [
    ("sequences", "nextval currval setval lastval pg_sequence_*"),
    ("advisory locks", "pg_advisory_* pg_try_advisory_*"),
    ("notifications", "pg_notify pg_listening_channels pg_notification_queue_usage"),
    ("transaction ids", "txid_* pg_current_xact_id* pg_current_snapshot pg_snapshot_* pg_xact_* pg_export_snapshot"),
    ("large objects", "lo_* loread lowrite"),
    ("replication", "pg_current_wal_* pg_last_wal_* pg_last_xact_* pg_wal* pg_replication_* pg_logical_* pg_backup_*"),
    ("access to the server's files", "pg_read_file pg_read_binary_file pg_ls_* pg_stat_file"),
    ("text search", "to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery ts_* setweight"),
    ("XML", "xml* xpath* query_to_xml* table_to_xml*"),
    ("range types", "int4range int8range numrange daterange tsrange tstzrange range_* isempty lower_in* upper_in*"),
    ("geometric types", "point box circle polygon lseg line area center radius"),
    ("network types", "inet cidr host masklen netmask network broadcast abbrev inet_merge inet_same_family"),
    ("enumerated types", "enum_first enum_last enum_range"),
    ("named composite types", "json_populate_record* jsonb_populate_record*"),
    ("dates in JSON paths", "jsonb_path_exists_tz jsonb_path_match_tz jsonb_path_query_tz jsonb_path_query_*"),
    ("", "setseed to_ascii pg_column_size aclexplode acldefault makeaclitem pg_describe_object pg_identify_object*"),
    ("", "has_type_privilege has_language_privilege has_tablespace_privilege inet_server_* oidvectortypes _pg_*"),
];

/// The error for a call of `name`, if that is one of them.
pub fn refusal(name: &str) -> Option<Error> {
    let fits = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    let (feature, _) = ABSENT.iter().find(|(_, patterns)| patterns.split(' ').any(fits))?;
    let error = Error::unsupported(format!("function {name}"));
    Some(if feature.is_empty() { error } else { error.with_detail(format!("Oribi has no {feature}.")) })
}
