//! Which certificates a venue's own is checked against.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tidegate_core::{Access, Error};

use super::config_error;

static USUAL_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(usual_authorities());
    Arc::new(roots)
});

/// Reads the system's certificates now, so that the first call need not wait for that. It blocks.
pub fn load_usual_roots() {
    LazyLock::force(&USUAL_ROOTS);
}

/// The system's certificates, or Mozilla's where it has none, as in a bare container.
fn usual_authorities() -> Vec<CertificateDer<'static>> {
    let system = rustls_native_certs::load_native_certs().certs;
    if system.is_empty() { mozilla_authorities().to_vec() } else { system }
}

/// The certificates that Firefox trusts, and so also Python's certifi and Node.
pub fn mozilla_authorities() -> &'static [CertificateDer<'static>] {
    webpki_root_certs::TLS_SERVER_ROOT_CERTS
}

/// Naming the provider keeps rustls from panicking in a build that has two.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but spares every install a large C build"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn client_config(uses_tls: bool, access: &Access) -> Result<ClientConfig, Error> {
    let mut roots = if uses_tls { Arc::clone(&USUAL_ROOTS) } else { Arc::new(RootCertStore::empty()) };
    if let Some(path) = &access.ca_file {
        let unusable = |cause| config_error(format!("ca_file: cannot use {}: {cause}", path.display()));
        add_file(&mut roots, path).map_err(unusable)?;
    }
    for path in access.bots_ca_files.iter().filter(|_| uses_tls) {
        // The file is the bot's own setting. If it is unusable, the bot's client will say so.
        let _ = add_file(&mut roots, path);
    }
    let builder = ClientConfig::builder_with_provider(crypto_provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(config_error)?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn add_file(roots: &mut Arc<RootCertStore>, path: &Path) -> Result<(), String> {
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.map_err(|error| error.to_string())?;
    match Arc::make_mut(roots).add_parsable_certificates(certificates) {
        (0, _) => Err("it holds no PEM certificate".to_owned()),
        _ => Ok(()),
    }
}
