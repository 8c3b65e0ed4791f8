//! What every call goes through before its method: its params, its version and its role; and its errors on the way out.

use devrag_proto::Role::Worker;
use devrag_proto::{Caller, Error, ErrorKind, Result, Role, VERSION};
use jsonrpsee::Extensions;
use jsonrpsee::types::error::{INTERNAL_ERROR_CODE, INVALID_PARAMS_CODE};
use jsonrpsee::types::{ErrorObjectOwned, Params};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::call::Peer;
use super::dispatch::{TYPED_ERROR_CODE, wire_error};

pub(super) fn typed(error: Error) -> ErrorObjectOwned {
    wire_error(if error.kind == ErrorKind::UnexpectedError { INTERNAL_ERROR_CODE } else { TYPED_ERROR_CODE }, error)
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ErrorObjectOwned> + Send + 'static,
) -> Result<T, ErrorObjectOwned> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|failure| {
        Err(typed(
            devrag_runtime::panicked(&failure.try_into_panic().unwrap_or_else(|_| Box::new("it is shutting down")))
                .into(),
        ))
    })
}

/// Parses a call, and checks the caller's version and role.
pub(super) fn admit<T>(
    method: &str,
    least: Role,
    params: &Params,
    extensions: &Extensions,
    parse: impl FnOnce(&Caller, Value) -> serde_json::Result<T>,
) -> Result<(Peer, Caller, T), ErrorObjectOwned> {
    let invalid = |error: serde_json::Error| wire_error(INVALID_PARAMS_CODE, Error::from_serde(&error));
    // Some libraries send `[]` for no params at all.
    let text = params.as_str().filter(|text| *text != "[]").unwrap_or("{}");
    let mut members: Map<String, Value> = serde_json::from_str(text).map_err(invalid)?;
    let caller = members.remove("caller");
    // First, because a newer client may send params that we do not know.
    check_version(caller.as_ref().and_then(|caller| caller.get("version")?.as_str())).map_err(typed)?;
    let caller = caller.map(Caller::deserialize).transpose().map_err(invalid)?.unwrap_or_default();
    let params = parse(&caller, Value::Object(members)).map_err(invalid)?;

    let peer = extensions.get::<Peer>().expect("the dispatcher names the peer").clone();
    let role = peer.role(caller.role);
    let refusal = match least {
        Worker => return Ok((peer, caller, params)),
        _ if peer.identity.is_some() => format!("`{method}` is not for a process that devrag started"),
        _ if role < least => format!("`{method}` is for a {least}, and you act as a {role}"),
        _ => return Ok((peer, caller, params)),
    };
    Err(typed(ErrorKind::RoleError.because(refusal)))
}

fn check_version(client: Option<&str>) -> Result<()> {
    let parse = |text: &str| semver::Version::parse(text).ok();
    match client {
        Some(client) if parse(client) > parse(VERSION) => {
            Err(ErrorKind::VersionMismatchError.because(format!("the daemon is {VERSION}, and the client {client}")))
        }
        _ => Ok(()),
    }
}
