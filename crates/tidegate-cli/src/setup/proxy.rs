//! `tidegate setup proxy`: the variables that make any program use `tidegate serve` as its HTTPS proxy.

use std::path::PathBuf;

use tidegate::Config;

use super::Recipe;
use super::address::Address;
use crate::Failure;
use crate::os::shell::assignment;
use crate::proxy::environment::Environment;
use crate::proxy::saved::SavedProxy;
use crate::proxy::{ProxyInfo, inside, shims, url_with_login};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "For `proxy`")]
#[group(id = "proxy_args")]
pub(super) struct Args {
    /// Where a container mounts the folder of certificates and shims. The output is then a file for Docker's --env-file
    #[arg(long, value_name = "PATH", value_parser = parse_absolute)]
    mounted_at: Option<PathBuf>,

    /// Make a new certificate, for venues that have been added. The gateway and its bots must then be restarted
    #[arg(long)]
    renew: bool,
}

fn parse_absolute(text: &str) -> Result<PathBuf, &'static str> {
    text.starts_with('/').then(|| text.into()).ok_or("give an absolute path, such as /tidegate")
}

impl Args {
    pub(super) fn are_given(&self) -> bool {
        self.mounted_at.is_some() || self.renew
    }
}

pub(super) fn recipe(
    args: &Args,
    address: &Address,
    bot: Option<&str>,
    config: &Config,
) -> Result<Recipe, Failure> {
    let gateway = address.gateway.strip_prefix("http://").filter(|rest| !rest.contains('/'));
    let gateway = gateway
        .ok_or_else(|| Failure::usage("--gateway: a proxy's URL is http://HOST:PORT, with no path"))?;
    let hosts = config.settings().hosts()?;
    let (saved, folder) = match SavedProxy::find() {
        Some(found) if !args.renew => found,
        old => SavedProxy::create(&hosts, old.map(|(old, _)| old.secret)).map_err(Failure::failed)?,
    };
    let user = if args.mounted_at.is_some() { Environment::default() } else { Environment::of_user() };
    let seen_as = args.mounted_at.as_ref().unwrap_or(&folder);
    let url = url_with_login(gateway, bot.unwrap_or("default").trim(), &saved.secret);
    let info = ProxyInfo { url, authority: &saved.certificate.authority, hosts: &hosts, revive: None };
    let write = || {
        let mut variables = info.write(&folder, seen_as, &user)?;
        variables.extend(shims::variables(&inside(seen_as, shims::install(&folder)?), &user)?);
        Ok::<_, std::io::Error>(variables)
    };
    let variables =
        write().map_err(|error| Failure::failed(format!("cannot write in {}: {error}", folder.display())))?;

    let line = |(name, value): (&&str, &std::ffi::OsString)| match &args.mounted_at {
        Some(_) => format!("{name}={}\n", value.to_string_lossy()),
        None => assignment(name, &value.to_string_lossy()) + "\n",
    };
    let mut advice = vec![
        "Start `tidegate serve`, and then the bot with these variables. They hold the proxy's secret."
            .to_owned(),
    ];
    if let Some(path) = &args.mounted_at {
        advice.push(format!(
            "Mount {} at {} in the bot's container. It may be read-only.",
            folder.display(),
            path.display()
        ));
    }
    if user.own_proxy().is_none_or(|own| own.https.is_some() && own.https != config.settings().shared_proxy())
    {
        advice.push("WARNING: these variables replace your own proxy, so the bot's calls will leave from another address. To keep it, set `proxy` at the top of the gateway's tidegate.toml.".to_owned());
    }
    if args.renew {
        advice.push("The certificate is new, so restart the gateway and its bots.".to_owned());
    } else if hosts.tls_names().iter().any(|name| !saved.certificate.names.contains(name)) {
        advice.push(
            "The certificate lacks some venues' hosts, whose calls are not protected. Add --renew."
                .to_owned(),
        );
    }
    Ok(Recipe { text: variables.iter().map(line).collect(), advice })
}
