//! `docs generate` and `docs serve`.

use std::net::{IpAddr, Ipv4Addr};
use std::process::{Command, Stdio};

use tiny_http::{Header, Response, Server};

use super::execute::{Opened, defer_source, kinds_of, open_and_parse};
use crate::artifacts::{catalog, page};
use crate::cli::app::App;
use crate::cli::progress::Display;
use crate::cli::{CommandResult, Exit, resolve};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::Session;
use crate::envs;
use crate::envs::ownership::{Opens, keep_off_others};
use crate::graph::{members, read_run_results};
use crate::invocation::Listener;
use crate::manifest::Kind;
use crate::run::{self, Request, Task};

pub fn generate(app: &App) -> CommandResult {
    let Opened { workspace, parsed, dag, engine } = open_and_parse(app, false)?;
    let (artifacts, target) = (app.artifacts()?, &parsed.globals.target);
    let selected = app.select(&parsed, &dag, &[kinds_of("generate"), &[Kind::Source]].concat())?;
    let mut outcome =
        run::RunResult { compiled: vec![None; parsed.manifest.len()], ..Default::default() };
    if app.invocation.flag("compile") && !selected.is_clear() {
        keep_off_others(&workspace, &parsed, &engine, Opens::Seldom)?;
        let compilable =
            dag.set_of(members(&selected).filter(|id| parsed.manifest[*id].kind != Kind::Source));
        let mut request = Request::new(&parsed, &dag, Task::Compile, compilable);
        (request.defer_source, request.artifacts) =
            (defer_source(app, &workspace, &parsed)?, Some(artifacts.clone()));
        outcome = run::execute(&request, &engine, &mut Display::new(&app.console, Task::Compile))?;
    }
    let nodes: Vec<_> = members(&selected)
        .map(|id| &*parsed.manifest[id])
        .filter(|node| node.relation_name.is_some())
        .collect();
    let has_database = target.file_of(&target.database).is_none_or(|file| file.exists())
        && !app.invocation.flag("empty_catalog");
    let described = if has_database {
        engine.driver().describe_schemas(&Session::new(&engine), &catalog::schemas(&nodes))
    } else {
        Ok(Vec::new())
    };
    drop(engine);
    if outcome.has_failures() {
        return Err(Diagnostics(
            outcome.results.into_iter().filter_map(|result| result.problem).collect(),
        ));
    }
    let mut listed = catalog::catalog(&nodes, &described?);
    listed["metadata"] = artifacts.metadata("catalog/v1");

    let others: Vec<&str> =
        workspace.profile.target_names().into_iter().filter(|name| *name != target.name).collect();
    let others = envs::resolve(&workspace, &others);
    let view = |name: &str| match others.iter().find(|other| other.name == name) {
        Some(other) => other.parsed.as_ref().map_err(|_| other.why_not(&app.invocation)),
        None => Ok(&parsed),
    };
    let targets: Vec<_> = workspace
        .profile
        .target_names()
        .into_iter()
        .map(|name| (name.to_owned(), view(name)))
        .collect();
    let last_run = read_run_results(&artifacts.folder, "").ok();
    let html = page::render(&page::Site {
        current: &parsed,
        targets: &targets,
        compiled: &outcome.compiled,
        catalog: &listed,
        last_run: last_run.as_ref(),
    });
    artifacts.write_page("index.html", &html)?;
    if app.invocation.flag("static") {
        artifacts.write_page("static_index.html", &html)?;
    }
    artifacts.write_json("catalog.json", [listed.to_string()])?;
    artifacts.write_manifest(&parsed, &dag, &outcome.compiled)?;
    app.console.info(&format!(
        "Wrote {0}/catalog.json and {0}/index.html; open the page, or run `pintail docs serve`",
        artifacts.shown
    ));
    Ok(Exit::Success)
}

pub fn serve(app: &App) -> CommandResult {
    let artifacts = app.artifacts()?;
    if !artifacts.folder.join("index.html").is_file() {
        return Err(Diagnostic::error(format!("there is no page in {}", artifacts.shown))
            .hint("run `pintail docs generate`")
            .into());
    }
    let host = match app.flags.host.as_deref() {
        None | Some("localhost") => Some(IpAddr::from(Ipv4Addr::LOCALHOST)),
        Some(host) => host.parse().ok().filter(IpAddr::is_loopback),
    };
    let host = host.ok_or_else(|| {
        Diagnostic::error("the page is served on loopback only")
            .hint("to share it, copy index.html: it needs no other file")
    })?;
    let port: u16 = resolve::number(&app.invocation.args, "port")?.unwrap_or(8080);
    let server = Server::http((host, port)).map_err(|error| {
        Diagnostic::error(format!("cannot listen on port {port}: {error}"))
            .hint("choose another with --port")
    })?;
    let address = format!("http://{}", server.server_addr());
    app.console.answer(&format!("Serving {address} until Ctrl-C"));
    app.console.flush();
    if app.invocation.flag("browser") {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        Command::new(opener).arg(&address).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
    }
    for request in server.incoming_requests() {
        // A site whose name has been pointed at this machine must not read the project.
        let asked_for = request
            .headers()
            .iter()
            .find(|header| header.field.equiv("host"))
            .map_or("", |header| header.value.as_str());
        let is_for_us =
            asked_for.rsplit_once(':').map_or(asked_for, |(name, _)| name).trim_matches(['[', ']']);
        let is_for_us = is_for_us == "localhost" || is_for_us.parse::<IpAddr>().is_ok();
        let (name, kind) = match request.url().split('?').next().unwrap_or_default() {
            "/" | "/index.html" => ("index.html", "text/html; charset=utf-8"),
            "/manifest.json" => ("manifest.json", "application/json"),
            "/catalog.json" => ("catalog.json", "application/json"),
            _ => ("", ""),
        };
        let file = std::fs::read(artifacts.folder.join(name))
            .ok()
            .filter(|_| is_for_us)
            .zip(Header::from_bytes("content-type", kind).ok());
        let response = file.map_or_else(
            || Response::from_string("not found").with_status_code(404),
            |(bytes, kind)| Response::from_data(bytes).with_header(kind),
        );
        request.respond(response).ok();
    }
    Ok(Exit::Success)
}
