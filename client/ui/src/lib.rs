//! The dashboard: static files, and a bridge from the browser to the daemon's socket. It holds no rules.

mod bridge;
mod dashboard;
mod guard;
mod pages;

use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;
use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use clap::Parser;
use devrag_link::Link;
use devrag_proto::methods::RunStatus;
use devrag_proto::{Env, ErrorKind, Result, Role};

use crate::dashboard::Dashboard;

/// The devrag dashboard, on loopback
#[derive(Parser)]
#[command(name = "devrag-ui", version)]
struct Options {
    /// 0 is any that is free
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// The role to act in
    #[arg(long = "as", value_name = "ROLE")]
    role: Option<Role>,
    /// Who is calling [default: Git's user.name]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
}

pub fn main() -> ExitCode {
    let Err(error) = serve(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {} [{}]", devrag_proto::harmless(&error), error.kind);
    if let Some(hint) = &error.hint {
        eprintln!(" hint: {}", devrag_proto::harmless(hint));
    }
    ExitCode::from(error.exit() as u8)
}

fn serve(options: Options) -> Result<()> {
    let failed = |error: std::io::Error| {
        ErrorKind::UsageError.because(format!("cannot serve on port {}: {error}", options.port))
    };
    let cwd = std::env::current_dir().map_err(failed)?;
    let name = cwd.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut link = Link::new(cwd, Env::from_os(std::env::vars_os()));
    (link.caller_mut().role, link.caller_mut().actor) = (options.role, options.actor.clone());
    link.call_raw(&RunStatus {})?;

    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|error| ErrorKind::UnexpectedError.because(error.to_string()))?;
    let token = format!("{:032x}", u128::from_le_bytes(secret));
    let dashboard = Arc::new(Dashboard { link, token, name, tickets: Default::default() });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).map_err(failed)?;
    println!("http://{}/?token={}", listener.local_addr().map_err(failed)?, dashboard.token);

    let app = Router::new()
        .route("/", get(pages::index))
        .route("/{token}/assets/{*name}", get(pages::asset))
        .route("/{token}/rpc/{method}", post(bridge::call))
        .route("/{token}/tickets/{ticket}", post(bridge::redeem))
        .layer(axum::middleware::from_fn_with_state(Arc::clone(&dashboard), guard::admit))
        .with_state(dashboard);
    let served = async {
        listener.set_nonblocking(true)?;
        axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .and_then(|runtime| runtime.block_on(served))
        .map_err(failed)
}
