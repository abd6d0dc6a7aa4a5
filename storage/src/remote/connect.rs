//! Sets up a store from its URL and the environment, and words its errors.

use std::env;
use std::error::Error as _;
use std::time::Duration;

use opendal::layers::{RetryEvent, RetryLayer, TimeoutLayer};
use opendal::{ErrorKind, Operator};
use oribi_types::{Error, Result, SqlState, bail, error};
use tokio::sync::Semaphore;

use crate::metrics;
use crate::url::Parts;

/// Reads in flight to one store.
const MAX_CONCURRENT_READS: usize = 64;
const MAX_RETRIES: usize = 6;
/// How long a read or a listing may stay silent, unless `ORIBI_STORE_TIMEOUT` gives other seconds.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// A write is timed as a whole, and a part is large.
const WRITE_TIMEOUT_FACTOR: u32 = 12;
const MAX_MESSAGE_CHARS: usize = 300;

/// Variables whose values must never be shown, should a server repeat one.
const SECRETS: [&str; 7] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "HADOOP_DELEGATION_TOKEN",
];
/// A shorter value is a placeholder, and hiding it would garble the message.
const MIN_SECRET_LENGTH: usize = 8;

/// One bucket or file system.
pub struct Store {
    /// `scheme://authority`.
    pub(super) root: String,
    pub(super) reading: Operator,
    pub(super) writing: Operator,
    pub(super) reads: Semaphore,
}

impl Store {
    pub fn connect(url: &Parts) -> Result<Store> {
        opendal::install_default();
        let (service, options) = options(url)?;
        let options = options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let operator = Operator::via_iter(service, options).map_err(|cause| failed("open", url.root, &cause))?;
        let timeout = timeout()?;
        Ok(Store {
            root: url.root.to_owned(),
            reading: persistent(operator.clone(), timeout),
            writing: persistent(operator, timeout.saturating_mul(WRITE_TIMEOUT_FACTOR)),
            reads: Semaphore::new(MAX_CONCURRENT_READS),
        })
    }
}

/// The timeout goes inside the retries, so that a stalled request is one more failure to retry.
fn persistent(operator: Operator, timeout: Duration) -> Operator {
    let retries = RetryLayer::new()
        .with_jitter()
        .with_min_delay(Duration::from_millis(25))
        .with_factor(2.5)
        .with_max_times(MAX_RETRIES)
        // The default logs the request's URL, which may hold a token.
        .with_notify(|event: RetryEvent| {
            metrics::RETRIES.inc();
            tracing::debug!(cause = describe(event.err), "retrying a request to a store");
        });
    operator.layer(TimeoutLayer::new().with_timeout(timeout).with_io_timeout(timeout)).layer(retries)
}

fn timeout() -> Result<Duration> {
    let Some(seconds) = variable("ORIBI_STORE_TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let timeout = seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout
        .filter(|timeout| !timeout.is_zero())
        .ok_or_else(|| error!(InvalidParameterValue, "ORIBI_STORE_TIMEOUT must be seconds, not \"{seconds}\""))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn flag(name: &str) -> Option<String> {
    variable(name).map(|value| (value == "1" || value.eq_ignore_ascii_case("true")).to_string())
}

type Options = Vec<(&'static str, Option<String>)>;

/// OpenDAL's name for the service, and what it does not take from the environment by itself.
fn options(url: &Parts) -> Result<(&'static str, Options)> {
    let authority = url.authority;
    Ok(match url.scheme {
        "s3" => {
            let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
            let options = vec![
                ("bucket", Some(authority.to_owned())),
                ("region", region.or_else(|| Some("us-east-1".to_owned()))),
                ("endpoint", variable("AWS_ENDPOINT_URL_S3")),
                ("disable_ec2_metadata", flag("AWS_EC2_METADATA_DISABLED")),
                ("skip_signature", flag("AWS_NO_SIGN_REQUEST")),
                ("enable_virtual_host_style", flag("AWS_VIRTUAL_HOSTED_STYLE_REQUEST")),
            ];
            ("s3", options)
        }
        "gs" => {
            let options = vec![
                ("bucket", Some(authority.to_owned())),
                ("endpoint", variable("STORAGE_EMULATOR_HOST")),
                ("token", variable("GOOGLE_OAUTH_ACCESS_TOKEN")),
                ("disable_vm_metadata", flag("NO_GCE_CHECK")),
            ];
            ("gcs", options)
        }
        "abfss" => {
            let Some((container, host)) = authority.split_once('@') else {
                bail!(InvalidParameterValue, "\"{}\" is not abfss://CONTAINER@ACCOUNT.dfs.core.windows.net", url.root)
            };
            let options = vec![
                ("filesystem", Some(container.to_owned())),
                ("endpoint", variable("AZURE_STORAGE_ENDPOINT").or_else(|| Some(format!("https://{host}")))),
                ("account_name", host.split('.').next().map(str::to_owned)),
                ("account_key", variable("AZURE_STORAGE_ACCOUNT_KEY")),
                ("sas_token", variable("AZURE_STORAGE_SAS_TOKEN")),
                ("client_id", variable("AZURE_CLIENT_ID")),
                ("client_secret", variable("AZURE_CLIENT_SECRET")),
                ("tenant_id", variable("AZURE_TENANT_ID")),
                ("authority_host", variable("AZURE_AUTHORITY_HOST")),
            ];
            ("azdls", options)
        }
        "hdfs" => ("hdfs-native", vec![("name_node", Some(url.root.to_owned()))]),
        "webhdfs" | "swebhdfs" => {
            let protocol = if url.scheme == "webhdfs" { "http" } else { "https" };
            let options = vec![
                ("endpoint", Some(format!("{protocol}://{authority}"))),
                ("user_name", variable("HADOOP_USER_NAME")),
                ("delegation", variable("HADOOP_DELEGATION_TOKEN")),
                ("atomic_write_dir", Some("tmp/oribi-uploads/".to_owned())),
            ];
            ("webhdfs", options)
        }
        other => return Err(Error::unsupported(format_args!("the URL scheme \"{other}\""))),
    })
}

pub(super) fn failed(action: &str, url: &str, cause: &opendal::Error) -> Error {
    let state = match cause.kind() {
        ErrorKind::PermissionDenied => SqlState::InsufficientPrivilege,
        ErrorKind::Unsupported => SqlState::FeatureNotSupported,
        _ => SqlState::IoError,
    };
    let error = Error::new(state, format!("could not {action} \"{url}\": {}", describe(cause)));
    let (address, credentials) = match Parts::of(url).map_or("", |url| url.scheme) {
        _ if state == SqlState::FeatureNotSupported => return error,
        "s3" => (
            "the bucket's name, AWS_REGION and AWS_ENDPOINT_URL",
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. A public bucket needs AWS_NO_SIGN_REQUEST=true",
        ),
        "gs" => ("the bucket's name", "GOOGLE_APPLICATION_CREDENTIALS"),
        "abfss" => ("the container's and account's names", "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN"),
        _ => ("the host and port", "HADOOP_USER_NAME"),
    };
    error.with_hint(match state {
        SqlState::InsufficientPrivilege => format!("Check what the server's credentials allow: {credentials}."),
        _ => format!("Check {address}. Credentials come from {credentials}."),
    })
}

/// OpenDAL's own wording includes request URLs and headers, so only the message and the root cause are taken.
fn describe(cause: &opendal::Error) -> String {
    let mut text = match cause.message() {
        "" => cause.kind().to_string(),
        message => message.to_owned(),
    };
    let root = std::iter::successors(cause.source(), |&cause| cause.source()).last().map(ToString::to_string);
    if let Some(root) = root.filter(|root| !root.contains("://")) {
        text = format!("{text}: {root}");
    }
    for secret in SECRETS.into_iter().filter_map(variable).filter(|secret| secret.len() >= MIN_SECRET_LENGTH) {
        text = text.replace(&secret, "***");
    }
    text.chars().take(MAX_MESSAGE_CHARS).collect()
}
