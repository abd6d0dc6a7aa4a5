//! Keeps other sites out of the console.
//!
//! A login is a token that the page sends in a header, and no cookie, so a browser lends it to no other origin. What is
//! left to refuse is a page that would try passwords through its visitor's browser: by posting across origins, or by
//! pointing its own name at this address (DNS rebinding).

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use oribi_types::error;
use tokio::time::timeout;

use super::Site;
use super::api::Refusal;
use super::listener::{PATIENCE, Peer};
use crate::cli::options::{RequireTls, ServerOptions};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
        base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
        require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub struct Guard {
    require_tls: RequireTls,
    names: Vec<String>,
}

impl Guard {
    pub fn new(options: &ServerOptions) -> Guard {
        let bound = options.http.rsplit_once(':').map(|(host, _)| host);
        let names = options.http_host.iter().map(String::as_str).chain(bound).chain(["localhost"]);
        Guard { require_tls: options.require_tls, names: names.map(str::to_owned).collect() }
    }

    /// The response to a request that must go no further.
    fn stop(&self, request: &Request, peer: Peer) -> Option<Response> {
        let refuse = |error| Some(Refusal(StatusCode::FORBIDDEN, error).into_response());
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let Some(authority) = header("host").and_then(|host| host.parse::<Authority>().ok()) else {
            return refuse(error!(ProtocolViolation, "the request names no host"));
        };
        if !peer.encrypted && self.require_tls.applies_to(peer.address) {
            return match request.method() {
                &Method::GET => Some(Redirect::temporary(&format!("https://{authority}/")).into_response()),
                _ => refuse(error!(InvalidAuthorizationSpecification, "this server requires HTTPS")),
            };
        }
        // Under TLS the browser has checked the name against the certificate.
        if !peer.encrypted && !self.is_own(authority.host()) {
            let error = error!(InsufficientPrivilege, "this server is not known as \"{}\"", authority.host());
            return refuse(error.with_hint("Use its address or HTTPS, or give the server the name with --http-host."));
        }
        // The first is right even behind a proxy, but browsers send it only over HTTPS and to localhost.
        let is_same_origin = match (header("sec-fetch-site"), header("origin")) {
            (Some(site), _) => site == "same-origin",
            (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, origin)| authority == origin),
            (None, None) => true,
        };
        if !is_same_origin && request.method() != Method::GET {
            return refuse(error!(InsufficientPrivilege, "requests from other sites are refused"));
        }
        None
    }

    fn is_own(&self, host: &str) -> bool {
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address || self.names.iter().any(|name| name.eq_ignore_ascii_case(host))
    }
}

pub async fn protect(
    State(site): State<Arc<Site>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match site.guard.stop(&request, peer) {
        Some(response) => response,
        None => timeout(PATIENCE, next.run(request)).await.map_err(|_| StatusCode::REQUEST_TIMEOUT).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
