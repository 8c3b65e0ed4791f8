//! From the command line to a daemon that listens: by hand, by a client, or by systemd.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use devrag_executor::far;
use devrag_proto::{Env, ErrorKind, Result, harmless};
use devrag_runtime::Places;
use rustix::process::{Resource, Rlimit};
use sd_notify::NotifyState;
use tracing::Level;

use crate::rpc::{self, Listener};

/// The log is started afresh past this size.
const LOG_BYTES: u64 = 4 << 20;
/// Room for every connection, and for the runs' files beside them.
const OPEN_FILES: u64 = 2 * devrag_proto::limits::CONNECTIONS as u64;

/// The devrag daemon. Any `devrag` command starts it; by hand, it runs in the foreground.
#[derive(Parser)]
#[command(name = "devragd", version)]
struct Options {
    /// Where to listen [default: $DEVRAG_SOCKET, then $XDG_RUNTIME_DIR/devrag/devragd.sock]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Detach, log to a file, and exit when idle, as when a client starts it
    #[arg(long)]
    on_demand: bool,
    /// When a repository is let go of, and a daemon that was started on demand or by its socket exits
    #[arg(long, value_name = "SECS", env = "DEVRAG_IDLE_SECS", default_value_t = 600)]
    idle_secs: u32,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", env = "DEVRAG_LOG", default_value = "info")]
    log: Level,
    #[command(subcommand)]
    mode: Option<Mode>,
}

#[derive(clap::Subcommand)]
enum Mode {
    /// Carry out a daemon's jobs on this machine. The daemon starts this through its executor.
    Runner {
        /// How long the daemon may be silent
        #[arg(long, value_name = "SECS", default_value_t = 60)]
        silence_secs: u32,
        /// Only keep a pod for as long as a runner is in it
        #[arg(long)]
        hold: bool,
    },
}

pub fn main() -> ExitCode {
    if let Some(exit) = devrag_process::guard::main().or_else(devrag_git::move_helper::main) {
        return exit;
    }
    let options = Options::parse();
    let done = options.mode.as_ref().map_or_else(|| serve(&options), act_as_runner);
    let Err(error) = done else { return ExitCode::SUCCESS };
    match &error.hint {
        // The client that started us reads this.
        _ if options.on_demand => eprintln!("{}", serde_json::json!(error)),
        Some(hint) => eprintln!("error: {}\n hint: {}", harmless(&error), harmless(hint)),
        None => eprintln!("error: {}", harmless(&error)),
    }
    ExitCode::FAILURE
}

fn act_as_runner(&Mode::Runner { silence_secs, hold }: &Mode) -> Result<()> {
    let (env, silence) = (Env::from_os(std::env::vars_os()), Duration::from_secs(silence_secs.into()));
    let done = if hold { far::hold(&env) } else { far::run(env, silence) };
    done.map_err(|error| ErrorKind::ExecutorError.because(format!("the runner cannot start: {error}")))
}

fn serve(options: &Options) -> Result<()> {
    let failed = |error: io::Error| ErrorKind::DaemonUnavailableError.because(format!("devragd cannot start: {error}"));
    if options.on_demand {
        detach().map_err(failed)?;
    }
    devrag_process::limit_free_memory();
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let wanted = limit.current.map(|current| current.max(OPEN_FILES).min(limit.maximum.unwrap_or(u64::MAX)));
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: wanted, ..limit });

    let env = Env::from_os(std::env::vars_os());
    let default = || devrag_proto::socket_path(&env, rustix::process::geteuid().as_raw());
    let path = std::path::absolute(options.socket.clone().unwrap_or_else(default)).map_err(failed)?;
    let Some(listener) = Listener::open(&path)? else {
        let taken = ErrorKind::DaemonUnavailableError.because(format!("a daemon listens on {}", path.display()));
        return if options.on_demand { Ok(()) } else { Err(taken.hint("`devrag daemon stop` ends it")) };
    };
    tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_max_level(options.log)
        .with_writer(io::stderr)
        .with_target(false)
        .init();

    let idle = rpc::Idle {
        after: Duration::from_secs(options.idle_secs.into()),
        exits: options.on_demand || listener.is_activated(),
    };
    let ready = || {
        if options.on_demand {
            // This closes the pipe on which the client waits.
            rustix::stdio::dup2_stderr(log_file(&env).map_or_else(|| File::create("/dev/null"), Ok)?)?;
        }
        sd_notify::notify(&[NotifyState::Ready])
    };
    rpc::serve(listener, &env, idle, ready).map_err(failed)
}

/// Leaves the client's session, and closes what it passed on: a pipe that we held open would hang its reader.
fn detach() -> io::Result<()> {
    _ = rustix::process::setsid();
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<i32>().ok();
    let open: Vec<i32> = fs::read_dir("/dev/fd")?.flatten().filter_map(number).collect();
    open.into_iter().filter(|fd| *fd > 2).for_each(|fd| _ = nix::unistd::close(fd));
    Ok(())
}

fn log_file(env: &Env) -> Option<File> {
    let file = File::options().create(true).append(true).open(Places::home(env).ok()?.join("devragd.log")).ok()?;
    if file.metadata().ok()?.len() > LOG_BYTES {
        file.set_len(0).ok()?;
    }
    Some(file)
}
