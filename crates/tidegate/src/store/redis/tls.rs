//! Loads the certificates of a `rediss://` store: the authorities to trust, and the client's own.

use std::path::PathBuf;

use redis::{ClientTlsConfig, TlsCertificates};
use tidegate_core::{Error, ErrorKind};

use super::address::Address;

pub(super) fn certificates(address: &Address) -> Result<TlsCertificates, Error> {
    // The `redis` crate panics unless the process has a default. One that the program has chosen stays.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but needs no large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let read = |file: &Option<PathBuf>| {
        let Some(file) = file else { return Ok(None) };
        let unreadable =
            |error| Error::new(ErrorKind::Config, format!("cannot read {}: {error}", file.display()));
        std::fs::read(file).map(Some).map_err(unreadable)
    };
    let own = read(&address.cert_file)?.zip(read(&address.key_file)?);
    Ok(TlsCertificates {
        client_tls: own.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
        root_cert: read(&address.ca_file)?,
    })
}
