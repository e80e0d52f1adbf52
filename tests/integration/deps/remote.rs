//! What packages are fetched from: a hub on loopback, archives and git repositories.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tar::EntryType;
use tiny_http::{Header, Request, Response, Server};

use crate::sandbox::Sandbox;

#[derive(Default)]
struct Site {
    files: BTreeMap<String, Vec<u8>>,
    listings: BTreeMap<String, Value>,
    /// How many more requests for a path get an error.
    outages: BTreeMap<String, usize>,
    /// The `Location` that a path answers with.
    redirects: BTreeMap<String, String>,
    /// The `Authorization` that paths under `/private/` need.
    authorization: String,
}

pub struct Hub {
    pub url: String,
    site: Arc<Mutex<Site>>,
}

impl Hub {
    pub fn start() -> Hub {
        let server = Server::http("127.0.0.1:0").unwrap();
        let hub = Hub { url: format!("http://{}", server.server_addr()), site: Arc::default() };
        let site = Arc::downgrade(&hub.site);
        std::thread::spawn(move || {
            while let (Ok(request), Some(site)) =
                (server.recv_timeout(Duration::from_secs(1)), site.upgrade())
            {
                if let Some(request) = request {
                    site.lock().unwrap().answer(request);
                }
            }
        });
        hub
    }

    /// Publishes `acme/NAME`, with a file `version` in it. `extra` adds to the release's listing.
    pub fn publish(&self, name: &str, version: &str, extra: Value) {
        let (project, path) = (format!("name: {name}"), format!("/{name}-{version}.tar.gz"));
        let url = self.serve(
            &path,
            archive(&[file("top/dbt_project.yml", &project), file("top/version", version)]),
        );
        let mut release = json!({"name": name, "packages": [], "downloads": {"tarball": url}});
        release.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        self.edit_listing(name, |listing| listing["versions"][version] = release);
    }

    pub fn edit_listing(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let listings = &mut self.site.lock().unwrap().listings;
        edit(
            listings
                .entry(format!("acme/{name}"))
                .or_insert(json!({"name": name, "namespace": "acme"})),
        );
    }

    /// Returns the file's URL.
    pub fn serve(&self, path: &str, bytes: Vec<u8>) -> String {
        self.site.lock().unwrap().files.insert(path.into(), bytes);
        format!("{}{path}", self.url)
    }

    pub fn fail(&self, path: &str, times: usize) {
        self.site.lock().unwrap().outages.insert(path.into(), times);
    }

    pub fn redirect(&self, path: &str, location: &str) {
        self.site.lock().unwrap().redirects.insert(path.into(), location.into());
    }

    pub fn require(&self, authorization: &str) {
        self.site.lock().unwrap().authorization = authorization.into();
    }
}

impl Site {
    fn answer(&mut self, request: Request) {
        let path = request.url().split('?').next().unwrap();
        let is_login = |header: &Header| {
            header.field.equiv("Authorization") && header.value == *self.authorization
        };
        let body = match path.strip_prefix("/api/v1/").and_then(|rest| rest.strip_suffix(".json")) {
            Some("index") => {
                Some(json!(self.listings.keys().collect::<Vec<_>>()).to_string().into())
            }
            Some(name) => self.listings.get(name).map(|listing| listing.to_string().into()),
            None => self.files.get(path).cloned(),
        };
        let status = |code: u16| Response::from_data([]).with_status_code(code);
        let response = if path.starts_with("/private/") && !request.headers().iter().any(is_login) {
            status(401).with_header("WWW-Authenticate: Basic".parse::<Header>().unwrap())
        } else if let Some(location) = self.redirects.get(path) {
            status(302).with_header(format!("Location: {location}").parse::<Header>().unwrap())
        } else if let Some(left) = self.outages.get_mut(path).filter(|left| **left > 0) {
            *left -= 1;
            status(503)
        } else {
            body.map_or(status(404), Response::from_data)
        };
        // A client that has refused an archive hangs up early.
        let _ = request.respond(response);
    }
}

/// A kind, a path, and a file's text or a link's target.
pub type Member<'m> = (EntryType, &'m str, &'m str);

pub fn file<'m>(path: &'m str, text: &'m str) -> Member<'m> {
    (EntryType::Regular, path, text)
}

pub fn archive(members: &[Member]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (kind, path, text) in members {
        let mut header = tar::Header::new_ustar();
        // Set as bytes, since the library would refuse the bad paths.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        let is_link = kind.is_symlink() || kind.is_hard_link();
        let (target, body) = if is_link { (*text, "") } else { ("", *text) };
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o644);
        header.set_size(body.len() as u64);
        header.set_cksum();
        builder.append(&header, body.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

/// Runs git in the sandbox's repository `remote`.
pub fn git(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = sandbox.command("git");
    command.args(["-C", "remote", "-c", "user.name=a", "-c", "user.email=a@example.com"]);
    let output = command.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Commits the packages `kit` and, in the folder `inner`, `inner`. Returns the commit.
pub fn commit(sandbox: &Sandbox, version: &str) -> String {
    for (folder, name) in [("remote", "kit"), ("remote/inner", "inner")] {
        sandbox.write(format!("{folder}/dbt_project.yml"), format!("name: {name}"));
        sandbox.write(format!("{folder}/version"), version);
    }
    git(sandbox, "init -q -b main");
    git(sandbox, "add .");
    git(sandbox, "commit -qm change");
    git(sandbox, "rev-parse HEAD")
}
