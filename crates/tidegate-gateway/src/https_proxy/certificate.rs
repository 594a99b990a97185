//! The certificate that the proxy shows for the venues' hosts, and the authority that vouches for it.
//!
//! The authority signs that one certificate, and its key is then dropped. So nothing else can ever be signed with it.
//! It is also name-constrained to those hosts, which anyone who is asked to trust it can check.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use serde::{Deserialize, Serialize};
use tidegate::embed::http::crypto_provider;
use tidegate::{Error, ErrorKind};
use time::{Duration, OffsetDateTime};

/// A certificate is dated back, in case the machine's clock is later corrected.
const DATED_BACK: Duration = Duration::days(7);
/// macOS refuses a certificate that lasts more than 825 days.
const LIFETIME: Duration = Duration::days(820);

/// A certificate with its key, and its authority's certificate. All are PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Certificate {
    /// The hosts that it is for.
    pub names: Vec<String>,
    /// What a client must trust.
    pub authority: String,
    /// What the proxy shows.
    pub leaf: String,
    /// The leaf's private key.
    pub key: String,
}

impl Certificate {
    /// Makes a new authority, and a certificate from it for these hosts. A name that TLS cannot express is left out.
    ///
    /// # Errors
    /// If the system gives no random numbers.
    pub fn issue(mut names: Vec<String>) -> Result<Certificate, Error> {
        names.retain(|name| ServerName::try_from(name.as_str()).is_ok());
        // Two runs' authorities can be in one bundle, where clients tell them apart by name.
        let authority_name = format!("Tidegate authority {}", &crate::random_secret()?[..12]);
        let sign = || {
            let mut authority = named(CertificateParams::default(), &authority_name);
            authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            authority.name_constraints = Some(constraints(&names));
            let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

            let mut leaf = named(CertificateParams::new(names.clone())?, "Tidegate proxy");
            leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            // Python's strict checks ask for this.
            leaf.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            Ok::<_, rcgen::Error>((
                authority.pem(),
                leaf.signed_by(&key, &authority)?.pem(),
                key.serialize_pem(),
            ))
        };
        let (authority, leaf, key) = sign().map_err(unusable)?;
        Ok(Certificate { names, authority, leaf, key })
    }

    pub(super) fn covers(&self, host: &str) -> bool {
        self.names.iter().any(|name| name.eq_ignore_ascii_case(host.trim_matches(['[', ']'])))
    }

    pub(super) fn server_config(&self) -> Result<Arc<ServerConfig>, Error> {
        let leaf = CertificateDer::from_pem_slice(self.leaf.as_bytes()).map_err(unusable)?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(unusable)?;
        let builder = ServerConfig::builder_with_provider(crypto_provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
        let mut config = builder.with_no_client_auth().with_single_cert(vec![leaf], key).map_err(unusable)?;
        config.alpn_protocols = vec![super::hello::HTTP_1_1.to_vec()];
        // Some clients take a readable idle connection for a closed one, and a ticket would make it readable.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

fn named(mut params: CertificateParams, name: &str) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::now_utc() - DATED_BACK;
    params.not_after = params.not_before + LIFETIME;
    params
}

/// A kind of name that a constraint does not mention is unconstrained, so with no address to permit, all are excluded.
fn constraints(names: &[String]) -> NameConstraints {
    let network = |address, bits| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits));
    let only = |name: &String| match name.parse::<IpAddr>() {
        Ok(address) => network(address, if address.is_ipv4() { 32 } else { 128 }),
        Err(_) => GeneralSubtree::DnsName(name.clone()),
    };
    let has_address = names.iter().any(|name| name.parse::<IpAddr>().is_ok());
    let everywhere =
        [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()].map(|zero| network(zero, 0));
    NameConstraints {
        permitted_subtrees: names.iter().map(only).collect(),
        excluded_subtrees: if has_address { Vec::new() } else { everywhere.into() },
    }
}

fn unusable(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("the proxy has no usable certificate: {cause}"))
}

/// Debug output omits the key.
impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").field("names", &self.names).finish_non_exhaustive()
    }
}
