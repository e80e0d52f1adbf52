//! Downloads, tried again when they fail.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::credentials;
use super::netrc::Netrc;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Invocation;

const RETRIES: usize = 5;
const REDIRECTS: usize = 30;
const PAUSE: Duration = Duration::from_secs(1);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Failure {
    /// Another try may go better: a dropped connection, a server's error, a garbled answer.
    Passing(String),
    Lasting(Diagnostic),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Failure::Passing(error.to_string())
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Failure::Lasting(error)
    }
}

pub struct Http {
    agent: ureq::Agent,
    netrc: Netrc,
    invocation: Arc<Invocation>,
}

impl Http {
    pub fn new(invocation: &Arc<Invocation>) -> Result<Http> {
        let timeout = Some(timeout()?);
        let config = ureq::Agent::config_builder()
            .user_agent(concat!("pintail/", env!("CARGO_PKG_VERSION")))
            // Followed here, since each host may have a login of its own.
            .max_redirects(0)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .tls_config(TlsConfig::builder().root_certs(root_certificates()?).build())
            .build();
        Ok(Http { agent: config.new_agent(), netrc: Netrc::load(), invocation: invocation.clone() })
    }

    /// Hands the answer's body to `read`, which may find that it is worth asking again.
    pub fn get<T>(
        &self,
        url: &str,
        read: impl Fn(&mut dyn Read) -> Result<T, Failure>,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            let reason = match self.open(url).and_then(|mut body| read(&mut body)) {
                Ok(value) => return Ok(value),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(reason)) => reason,
            };
            let message = format!("cannot download {url}: {reason}");
            if retries == RETRIES {
                return Err(Diagnostic::error(message));
            }
            retries += 1;
            let message = credentials::scrub_text(&message, &self.invocation.secrets);
            self.invocation.listener.debug(&format!("{message}; retry {retries} of {RETRIES}"));
            std::thread::sleep(PAUSE);
        }
    }

    fn open(&self, url: &str) -> Result<impl Read + use<>, Failure> {
        let (address, login) = credentials::split_login(url);
        let Some(first) = parse_url(&address) else { bail!("`{url}` is not an http or https URL") };
        let mut next = first.clone();
        for _ in 0..=REDIRECTS {
            let in_url = login.as_ref().filter(|_| may_share_login(&first, &next));
            let in_netrc = self.netrc.entry_for(next.host().unwrap_or_default());
            let pair = in_url
                .map(|login| format!("{}:{}", login.user, login.password))
                .or(in_netrc.map(|entry| format!("{}:{}", entry.login, entry.password)));
            let mut request = self.agent.get(&next);
            if let Some(pair) = pair {
                let encoded = BASE64_STANDARD.encode(pair);
                request = request.header("Authorization", format!("Basic {encoded}"));
            }
            let response = request.call().map_err(|error| match error {
                ureq::Error::StatusCode(status) => format!("the server answered {status}"),
                error => error.to_string(),
            });
            let response = response.map_err(Failure::Passing)?;
            if !response.status().is_redirection() {
                return Ok(response.into_body().into_reader());
            }
            let location = response.headers().get("Location").and_then(|it| it.to_str().ok());
            next = match location.and_then(|location| redirected(&next, location)) {
                Some(next) => next,
                None => bail!("cannot download {url}: it is redirected to no http or https URL"),
            };
        }
        bail!("cannot download {url}: it is redirected more than {REDIRECTS} times")
    }
}

fn parse_url(text: &str) -> Option<Uri> {
    let url: Uri = text.replace(' ', "%20").parse().ok()?;
    matches!(url.scheme_str(), Some("http" | "https")).then_some(url)
}

fn redirected(from: &Uri, location: &str) -> Option<Uri> {
    let (scheme, host, path) = (from.scheme()?, from.authority()?, from.path());
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let has_scheme = location.split(['/', '?']).next()?.contains(':');
    parse_url(&match location.as_bytes() {
        _ if has_scheme => location.to_owned(),
        [b'/', b'/', ..] => format!("{scheme}:{location}"),
        [b'/', ..] => format!("{scheme}://{host}{location}"),
        [b'?', ..] => format!("{scheme}://{host}{path}{location}"),
        _ => format!("{scheme}://{host}{folder}/{location}"),
    })
}

/// Only with the same server, or with the https side of it.
fn may_share_login(first: &Uri, next: &Uri) -> bool {
    let is_secured = next.scheme_str() == Some("https") && next.port().is_none();
    first.authority() == next.authority() && (first.scheme() == next.scheme() || is_secured)
}

/// The first of these environment variables that holds something.
pub fn setting(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}

fn timeout() -> Result<Duration> {
    let Some(text) = setting(&["DBT_HTTP_TIMEOUT"]) else { return Ok(DEFAULT_TIMEOUT) };
    // As 32 bits, so that adding it to the clock cannot overflow.
    let seconds =
        text.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds < f64::from(u32::MAX));
    let error =
        || Diagnostic::error(format!("DBT_HTTP_TIMEOUT must be a number of seconds, not `{text}`"));
    seconds.map(Duration::from_secs_f64).ok_or_else(error)
}

/// A company's own authority is named in the variables that dbt's HTTP client reads.
fn root_certificates() -> Result<RootCerts> {
    let bundle = setting(&["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]);
    let Some(path) = bundle.filter(|path| std::path::Path::new(path).is_file()) else {
        return Ok(RootCerts::WebPki);
    };
    let pem =
        std::fs::read(&path).map_err(|error| Diagnostic::io("read", path.as_ref(), &error))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()))
}
