//! `docs serve`.

use std::io::Cursor;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use tiny_http::{Header, Request, Response, Server};

use super::Loader;
use crate::diagnostic::{Diagnostic, Result};

/// What `docs generate` wrote, and the address at which it may be served.
pub struct Site {
    folder: PathBuf,
    host: IpAddr,
}

pub struct SiteServer {
    site: Site,
    server: Server,
}

impl Site {
    pub fn find(loader: &Loader, host: Option<&str>) -> Result<Site> {
        let artifacts = loader.artifacts()?;
        if !artifacts.folder.join("index.html").is_file() {
            return Err(Diagnostic::error(format!("there is no page in {}", artifacts.shown))
                .hint("run `pintail docs generate`"));
        }
        let host = match host {
            None | Some("localhost") => Some(IpAddr::from(Ipv4Addr::LOCALHOST)),
            Some(host) => host.parse().ok().filter(IpAddr::is_loopback),
        };
        let host = host.ok_or_else(|| {
            Diagnostic::error("the page is served on loopback only")
                .hint("to share it, copy index.html: it needs no other file")
        })?;
        Ok(Site { folder: artifacts.folder, host })
    }

    pub fn listen(self, port: u16) -> Result<SiteServer> {
        let server = Server::http((self.host, port)).map_err(|error| {
            Diagnostic::error(format!("cannot listen on port {port}: {error}"))
                .hint("choose another with --port")
        })?;
        Ok(SiteServer { site: self, server })
    }

    fn file_for(&self, request: &Request) -> Option<Response<Cursor<Vec<u8>>>> {
        if !is_for_this_machine(request) {
            return None;
        }
        let (name, content_type) = match request.url().split('?').next()? {
            "/" | "/index.html" => ("index.html", "text/html; charset=utf-8"),
            "/manifest.json" => ("manifest.json", "application/json"),
            "/catalog.json" => ("catalog.json", "application/json"),
            _ => return None,
        };
        let bytes = std::fs::read(self.folder.join(name)).ok()?;
        let header = Header::from_bytes("content-type", content_type).ok()?;
        Some(Response::from_data(bytes).with_header(header))
    }
}

impl SiteServer {
    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Answers requests for as long as the process lives.
    pub fn serve(&self) {
        for request in self.server.incoming_requests() {
            let not_found = || Response::from_string("not found").with_status_code(404);
            let response = self.site.file_for(&request).unwrap_or_else(not_found);
            request.respond(response).ok();
        }
    }
}

/// A site whose name has been pointed at this machine must not read the project.
fn is_for_this_machine(request: &Request) -> bool {
    let header = request.headers().iter().find(|header| header.field.equiv("host"));
    let authority = header.map_or("", |header| header.value.as_str());
    let host = authority.rsplit_once(':').map_or(authority, |(host, _)| host);
    let host = host.trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok()
}
