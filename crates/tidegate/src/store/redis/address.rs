//! Parses a `redis://` or `rediss://` URL. No error quotes any part of it, since that part could be the password.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tidegate_core::{Error, ErrorKind, printable};

const USUAL_PORT: u16 = 6379;
const USUAL_SENTINEL_PORT: u16 = 26379;
const USUAL_PREFIX: &str = "tidegate";
/// Long enough for a lost packet to be sent again.
const USUAL_TIMEOUT: Duration = Duration::from_secs(1);
const OPTIONS: &str = "prefix, sentinel, sentinel_user, sentinel_password, ca_file, cert_file, key_file, \
                       replicas and timeout_ms";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) port: u16,
}

#[derive(Default)]
pub(super) struct Login {
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
}

/// A parsed URL. It is displayed without its logins and files.
#[derive(Default)]
pub(super) struct Address {
    pub(super) is_tls: bool,
    /// The server, some nodes of its cluster, or its sentinels.
    pub(super) hosts: Vec<Host>,
    pub(super) login: Login,
    pub(super) database: u32,
    pub(super) prefix: String,
    /// The name by which the sentinels know the primary.
    pub(super) sentinel: Option<String>,
    pub(super) sentinel_login: Login,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) cert_file: Option<PathBuf>,
    pub(super) key_file: Option<PathBuf>,
    pub(super) replicas: Option<u32>,
    pub(super) timeout: Duration,
    /// The whole URL, with its paths made absolute.
    pub(super) url: String,
}

impl Address {
    /// A relative path starts from `base`.
    pub(super) fn parse(url: &str, base: &Path) -> Result<Address, Error> {
        let (scheme, rest) = url
            .split_once("://")
            .ok_or_else(|| wrong("write it as redis://USER:PASSWORD@HOST:PORT/DATABASE"))?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if tail.contains(['@', '#']) {
            return Err(wrong("in a password or an option, write / as %2F, ? as %3F, # as %23 and @ as %40"));
        }
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or((":", authority));
        let (user, password) =
            login.split_once(':').ok_or_else(|| wrong("write USER:PASSWORD@, or :PASSWORD@ with no user"))?;
        let mut address = Address {
            is_tls: scheme.eq_ignore_ascii_case("rediss"),
            login: Login { user: given(user)?, password: given(password)? },
            database: match path.trim_matches('/') {
                "" => 0,
                digits => number("the database, after the port,", digits, 0..=1_000_000)?,
            },
            prefix: USUAL_PREFIX.to_owned(),
            timeout: USUAL_TIMEOUT,
            url: format!("{scheme}://{authority}{path}"),
            ..Address::default()
        };
        for (at, option) in query.split('&').filter(|option| !option.is_empty()).enumerate() {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = address.set(name, value, base)?;
            address.url += &format!("{}{name}={value}", if at == 0 { '?' } else { '&' });
        }
        let port = if address.sentinel.is_some() { USUAL_SENTINEL_PORT } else { USUAL_PORT };
        address.hosts = hosts.split(',').map(|host| Host::parse(host, port)).collect::<Result<_, _>>()?;
        address.check()?;
        Ok(address)
    }

    /// Returns the value as it should be passed on to a process in another folder.
    fn set(&mut self, name: &str, encoded: &str, base: &Path) -> Result<String, Error> {
        let value = || given(encoded)?.ok_or_else(|| wrong(format!("`{name}` needs a value")));
        let file = |slot: &mut Option<PathBuf>| {
            let path = slot.insert(std::path::absolute(base.join(value()?)).map_err(wrong)?);
            Ok(utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC).to_string())
        };
        match name {
            "ca_file" => return file(&mut self.ca_file),
            "cert_file" => return file(&mut self.cert_file),
            "key_file" => return file(&mut self.key_file),
            "prefix" => self.prefix = value()?.trim_end_matches(':').to_owned(),
            "sentinel" => self.sentinel = Some(value()?),
            "sentinel_user" => self.sentinel_login.user = Some(value()?),
            "sentinel_password" => self.sentinel_login.password = Some(value()?),
            "replicas" => self.replicas = Some(number("`replicas`", encoded, 0..=16)?),
            "timeout_ms" => {
                self.timeout = Duration::from_millis(number("`timeout_ms`", encoded, 50..=60_000)?.into());
            }
            _ => return Err(wrong(format!("it has an unknown option; there are {OPTIONS}"))),
        }
        Ok(encoded.to_owned())
    }

    fn check(&self) -> Result<(), Error> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
        let lacks_password = |login: &Login| login.user.is_some() && login.password.is_none();
        let faults = [
            (
                !(1..=100).contains(&self.prefix.len()) || !self.prefix.chars().all(is_plain),
                "`prefix` takes up to 100 letters, digits and - _ . : /",
            ),
            (
                !self.is_tls && (self.ca_file.is_some() || self.cert_file.is_some()),
                "certificates need TLS; start it with rediss://",
            ),
            (self.cert_file.is_some() != self.key_file.is_some(), "`cert_file` and `key_file` go together"),
            (
                self.sentinel.is_none() && self.sentinel_login.password.is_some(),
                "`sentinel_password` needs `sentinel`, the name of the primary",
            ),
            (lacks_password(&self.login) || lacks_password(&self.sentinel_login), "a user needs a password"),
        ];
        faults.iter().find(|(is_at_fault, _)| *is_at_fault).map_or(Ok(()), |(_, fault)| Err(wrong(fault)))
    }

    /// A server may quote a command back, with its arguments.
    pub(super) fn without_passwords(&self, text: String) -> String {
        let passwords = [&self.login, &self.sentinel_login].into_iter().flat_map(|login| &login.password);
        passwords.fold(text, |text, password| text.replace(password, "***"))
    }
}

impl Host {
    fn parse(text: &str, usual_port: u16) -> Result<Host, Error> {
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, number("a port", port, 1..=65_535)? as u16),
            None => (text, usual_port),
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(v6) if v6.parse::<std::net::Ipv6Addr>().is_ok() => Ok(Host { name: v6.to_owned(), port }),
            None if !name.is_empty() && name.chars().all(is_plain) => {
                Ok(Host { name: name.to_owned(), port })
            }
            _ => Err(wrong("a host is a name, an IPv4 address, or an IPv6 address in brackets")),
        }
    }
}

fn given(encoded: &str) -> Result<Option<String>, Error> {
    let text =
        percent_decode_str(encoded).decode_utf8().map_err(|_| wrong("it is not UTF-8; write % as %25"))?;
    Ok((!text.is_empty()).then(|| text.into_owned()))
}

fn number(what: &str, text: &str, range: RangeInclusive<u32>) -> Result<u32, Error> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| wrong(format!("{what} is a number from {} to {}", range.start(), range.end())))
}

fn wrong(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("the Redis URL is wrong: {cause}"))
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Host { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<String> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}://{}", if self.is_tls { "rediss" } else { "redis" }, hosts.join(","))?;
        if self.database != 0 {
            write!(f, "/{}", self.database)?;
        }
        let sentinel = self.sentinel.iter().map(|name| format!("sentinel={}", printable(name)));
        let prefix = (self.prefix != USUAL_PREFIX).then(|| format!("prefix={}", self.prefix));
        let options: Vec<String> = sentinel.chain(prefix).collect();
        if options.is_empty() { Ok(()) } else { write!(f, "?{}", options.join("&")) }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
